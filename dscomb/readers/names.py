"""What the name of a column, or of a row, says about it."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from dscomb.data.cells import show
from dscomb.data.text import counted
from dscomb.readers.values import fold

Names = Mapping[int, str | None]  # by position; None in a table without a header

_LISTED = 10
_NOUN = "item|object|sample|example|instance|question|doc|case|image"
_MODEL = "model|classifier|system|candidate|estimator|algorithm|method|agent|llm"
_NAMED = "( ?(id|no|name))?"

# Where several columns could have a role, those that match an earlier pattern take it.
_IDS = (
    f"({_NOUN}|problem) ?(id|no|name|idx|index)|task ?(id|no)|qid",
    f"{_NOUN}|id|uid|uuid",
    rf"task( ?name)?|row{_NAMED}|idx|index|#|no\.?",
)
ITEM = (*_IDS[:2], "problem|file ?(name)?", _IDS[2])
MODEL = (f"({_MODEL}){_NAMED}", f"(prompt|config|setting|variant|trial|run){_NAMED}")
SCORE = (
    r"(is ?)?(correct|error|wrong|resolved|solved)|score|value|result|outcome|loss|success|reward"
    r"|pass(ed| ?(@|at)? ?\d+)?|acc( norm)?|accuracy|exact ?match|em|f1",
)
PREDICTION = (r"(y ?)?(pred|prediction|predicted)( ?(label|class))?|y ?hat", "output|response")
LABEL = "(true |gold )?(label|target)|y true|(ground )?truth|gold|true class"
BENCHMARK = f"(benchmark|data ?set|suite|subset|split|task){_NAMED}"
METRIC = f"(metric|measure|scorer){_NAMED}"
_UNNAMED = r"|unnamed: \d+|index level \d+"
_TOTAL = (
    r"((grand|overall) )?(totals?|sum|mean|average|avg|accuracy)( (score|correct|accuracy))?[:.]?"
    r"|overall|all|median|std|count|summe|gesamt|mittelwert|moyenne|итого:?|всего|среднее"
)


def matches(pattern: str, name: Any) -> bool:
    """Whatever the case, and whatever parts the words."""
    words = re.sub(r"[\s_-]+", " ", fold(name)).strip() if isinstance(name, str) else None
    return words is not None and re.fullmatch(pattern, words) is not None


def is_unnamed(name: str | None) -> bool:
    return matches(_UNNAMED, name)


def is_id_name(name: str | None) -> bool:
    return matches("|".join([*_IDS, _UNNAMED]), name)


def is_notes_name(name: str | None) -> bool:
    return matches("(note|comment|remark|description)s?", name)


def is_total_name(name: Any) -> bool:
    return matches(_TOTAL, name)


def listed(names: Collection[Any]) -> str:
    shown = ", ".join(map(show, itertools.islice(names, _LISTED)))
    return shown + (", ..." if len(names) > _LISTED else "")


def best_matches(names: Names, patterns: Sequence[str]) -> list[int]:
    found = ([i for i, name in names.items() if matches(pattern, name)] for pattern in patterns)
    return next(filter(None, found), [])


def position(names: Names, wanted: str) -> int:
    """The one column of this name. Without a header, columns go by their numbers from 1."""
    texts = {i: str(n) if name is None else name for n, (i, name) in enumerate(names.items(), 1)}
    for same in (str, fold):
        found = [i for i, name in texts.items() if same(name) == same(wanted)]
        if len(found) == 1:
            return found[0]
    raise ValueError(
        f"{len(found) or 'No'} columns are named {wanted!r}, and one must be. The table has "
        f"{listed(texts.values())}."
    )


def settle_totals(found: Sequence[Any], noun: str, rule: str | None) -> list[str]:
    """Refuse rows or columns that are named like totals, or else say what becomes of them."""
    if found and rule is None:
        raise ValueError(
            f"The {noun} {show(found[0])} is named like a summary of the others. Leave it out with "
            "totals='drop' (--totals drop), or read it as data with totals='keep' (--totals keep)."
        )
    dropped = f"Dropped {counted(len(found), noun)} of totals: {listed(found)}."
    return [dropped] if found and rule == "drop" else []


def may_have_role(name: str | None) -> bool:
    return is_id_name(name) or is_notes_name(name) or matches(MODEL[0], name)


def id_name(name: str | None) -> str:
    return "(unnamed)" if name is None or is_unnamed(name) else name
