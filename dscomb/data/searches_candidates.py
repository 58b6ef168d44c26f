"""The candidates of a scikit-learn search, and their names."""

import copy
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from dscomb.data.text import numbered

Candidate = dict[str, Any]  # parameters, by name

_LONGEST_VALUE = 60
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")  # which would differ from run to run


def is_fitted(search: Any) -> bool:
    return hasattr(search, "cv_results_")


def is_halving(search: Any) -> bool:
    return hasattr(search, "resource") and hasattr(search, "factor")


def full_resource(search: Any) -> Candidate:
    """The parameter that a halving search raises from round to round, at its last value."""
    if not is_halving(search) or search.resource == "n_samples":
        return {}
    if not is_fitted(search) and search.max_resources == "auto":
        raise ValueError(f"A halving search over {search.resource!r} needs its `max_resources`.")
    return {search.resource: search.n_resources_[-1] if is_fitted(search) else search.max_resources}


def _first_round(search: Any) -> Sequence[Candidate]:
    if is_fitted(search) and is_halving(search):  # its cv_results_ has only the last round
        return list(search.all_cv_results_["params"][: search.n_candidates_[0]])
    if is_fitted(search):
        return list(search.cv_results_["params"])
    if hasattr(search, "param_grid"):
        return list(ParameterGrid(search.param_grid))
    count = getattr(search, "n_candidates" if is_halving(search) else "n_iter", "exhaust")
    if count == "exhaust" or not hasattr(search, "param_distributions"):
        raise ValueError(
            f"The candidates of this {type(search).__name__} are not known until it is fitted. "
            "Call search.fit(X, y) first."
        )
    source = copy.deepcopy(search.random_state)  # drawing would move a RandomState on
    return list(ParameterSampler(search.param_distributions, count, random_state=source))


def list_candidates(search: Any) -> list[Candidate]:
    """In the search's own order."""
    resource = full_resource(search)
    if candidates := [candidate | resource for candidate in _first_round(search)]:
        return candidates
    raise ValueError("The search has no candidates.")


def _spell(value: Any, digits: int) -> str:
    if isinstance(value, float | np.floating):
        return repr(float(f"{value:.{digits}g}"))  # 1.0 stays apart from 1, as in max_features
    plain = isinstance(value, str | np.generic)
    text = str(value) if plain else getattr(value, "__name__", None) or repr(value)
    text = " ".join(_ADDRESS.sub("", text).split())
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def _spell_apart(values: Sequence[Any]) -> list[str]:
    """With the fewest digits that keep different floats different."""
    floats = {value for value in values if isinstance(value, float | np.floating)}
    enough = (n for n in range(4, 17) if len({_spell(value, n) for value in floats}) == len(floats))
    digits = next(enough, 17)
    return [_spell(value, digits) for value in values]


def _short_keys(keys: Sequence[str]) -> list[str]:
    """Without the steps of a pipeline, where that is unambiguous."""
    ends = [key.rpartition("__")[2] for key in keys]
    return [end if ends.count(end) == 1 else key for key, end in zip(keys, ends, strict=True)]


def name_candidates(candidates: Sequence[Candidate]) -> list[str]:
    """Distinct names such as "C=0.1, kernel=rbf", from the parameters that vary."""
    spelled: dict[str, dict[int, str]] = {}
    for key in sorted({key for candidate in candidates for key in candidate}):
        values = {i: candidate[key] for i, candidate in enumerate(candidates) if key in candidate}
        spelled[key] = dict(zip(values, _spell_apart(list(values.values())), strict=True))
    everyone = range(len(candidates))
    keys = [key for key, texts in spelled.items() if len(set(map(texts.get, everyone))) > 1]
    keys = keys or list(spelled)
    columns = list(zip(_short_keys(keys), (spelled[key] for key in keys), strict=True))
    return numbered(
        ", ".join(f"{key}={texts[i]}" for key, texts in columns if i in texts) or "defaults"
        for i in everyone
    )
