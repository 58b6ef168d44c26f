"""Which columns of a long table name the item and the model, and which holds the outcome."""

from collections.abc import Sequence
from typing import NamedTuple

from dscomb.readers import names as named
from dscomb.readers.batches import Source
from dscomb.readers.names import Names, best_matches, listed, matches, position
from dscomb.readers.request import Request
from dscomb.readers.roles import ASK_LAYOUT


class Fields(NamedTuple):
    """Positions of columns."""

    roles: dict[str, int]  # item and score, and any of model, label, scheme, metric and filter
    benchmarks: list[int]


def _outcome_names(request: Request) -> Sequence[str]:
    return named.SCORE if request.label is None else named.PREDICTION


def _free_names(source: Source, request: Request) -> Names:
    """The columns that no option has taken, though groups may be items too."""
    names = dict(enumerate(source.names))
    given = request.label, request.item, request.model, request.score
    taken = {position(names, name) for name in given if name is not None}
    return {i: name for i, name in names.items() if i not in taken}


def is_long(source: Source, request: Request) -> bool:
    """A column of models is not enough: it may be a wide table's classifier, named "model"."""
    if request.transpose or request.model is not None or request.score is not None:
        return not request.transpose
    free = _free_names(source, request)
    return bool(best_matches(free, _outcome_names(request)) and best_matches(free, named.MODEL))


def is_one_model(source: Source, request: Request) -> bool:
    """Whether a table has items and one outcome, and nothing that could be a second model."""
    free = _free_names(source, request)
    if request.transpose or request.model is not None or best_matches(free, named.MODEL[:1]):
        return False
    others = _unclaimed(free, request)
    is_outcome = len(others) == 1 and best_matches(free, _outcome_names(request)) == others
    return request.score is not None or is_outcome


def _unclaimed(free: Names, request: Request) -> list[int]:
    return [
        i
        for i, name in free.items()
        if not (named.may_have_role(name) or matches("|".join(named.ITEM), name))
        and (name is None or name != request.rules.column)
    ]


def _only(found: list[int], role: str, source: Source) -> int:
    if len(found) == 1:
        return found[0]
    names = [name or number for number, name in enumerate(source.names, 1)]
    ask = f"Name it with {role}='COLUMN' (--{role} COLUMN)."
    if found:
        raise ValueError(f"Any of {listed([names[i] for i in found])} may hold the {role}. {ask}")
    raise ValueError(f"No column among {listed(names)} is known to hold the {role}. {ask}")


def _item(source: Source, free: Names, is_shared: bool) -> int:
    # An unnamed column, or pandas' index, is the last resort: it often just counts the rows.
    first = source.first_filled
    unnamed = [i for i, name in free.items() if first - 1 <= i <= first and named.is_unnamed(name)]
    found = best_matches(free, named.ITEM) or [i for i in source.indexes if i in free] or unnamed
    try:
        return _only(found, "item", source)
    except ValueError as error:
        rows = ASK_LAYOUT if is_shared else "Tables are joined on ids, never by the order of rows."
        raise ValueError(f"{error} {rows}" if not found else error) from None


def find_fields(source: Source, request: Request, *, may_be_one_model: bool) -> Fields:
    names, free = dict(enumerate(source.names)), _free_names(source, request)
    given = {role: getattr(request, role) for role in ("item", "model", "score", "label")}
    given["scheme"] = request.rules.column
    roles = {role: position(names, name) for role, name in given.items() if name is not None}
    # In a file for one model, "prompt" is more likely the text of an item.
    models = best_matches(free, named.MODEL[:1] if may_be_one_model else named.MODEL)
    if "model" not in roles and (models or not may_be_one_model):
        roles["model"] = _only(models, "model", source)
    free = {i: name for i, name in free.items() if i != roles.get("model")}
    if "item" not in roles:
        roles["item"] = _item(source, free, not may_be_one_model)
    free = {i: name for i, name in free.items() if i != roles["item"]}
    if "score" not in roles:
        found = best_matches(free, _outcome_names(request)) or _unclaimed(free, request)
        roles["score"] = _only(found, "score", source)
    free = {i: name for i, name in free.items() if i != roles["score"]}
    for role, pattern in (("metric", named.METRIC), ("filter", "filter")):
        for i in best_matches(free, [pattern])[:1]:
            roles[role] = i
    return Fields(roles, [i for i, name in free.items() if matches(named.BENCHMARK, name)])
