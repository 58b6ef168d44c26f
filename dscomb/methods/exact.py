"""Choosing the quickest route to an exact law, or refusing at once."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from dscomb.data.arguments import real_number
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.routes import FOREVER, Goal, Route
from dscomb.data.rows import BitRows
from dscomb.data.tasks import compute, task
from dscomb.data.text import duration
from dscomb.data.unbuilt import UnbuiltMatrix
from dscomb.kernels.bits import count_ones, merge_equal
from dscomb.kernels.jit import Words
from dscomb.methods.enumeration import enumeration_route
from dscomb.methods.exact_chain import find_chain
from dscomb.methods.exact_core import Frame, Outcomes
from dscomb.methods.exact_rows import RowClasses
from dscomb.methods.exact_search import search_routes
from dscomb.methods.exact_states import state_routes
from dscomb.methods.graph_parts import are_first

TOLERANCE, MAX_SECONDS = 1e-12, 600
_MOST_TOLERANCE, _MOST_SECONDS = 1e-3, 1e8
_ETA_SHARE = 1e-6  # of the least eta, that pruning may lose
_UNPRUNED_SECONDS = 0.5
_NO_CHOICE_SECONDS = 0.002  # choosing would take longer than enumerating
_MOST_BYTES = 2**27  # of a matrix that is looked at as a whole

_cost = attrgetter("seconds")


class Effort(NamedTuple):
    tolerance: float = TOLERANCE
    max_seconds: float = MAX_SECONDS


def check_effort(
    tolerance: float = TOLERANCE, max_seconds: float = MAX_SECONDS, eta: Sequence[float] = ()
) -> Effort:
    seconds = float(real_number(max_seconds, "max_seconds")[0])
    if not 0 < seconds <= _MOST_SECONDS:
        raise ValueError(f"`max_seconds` must be above 0 and at most 1e8, not {max_seconds}.")
    return Effort(min([check_tolerance(tolerance), *(_ETA_SHARE * each for each in eta)]), seconds)


def check_tolerance(tolerance: float) -> float:
    if not 0 <= (value := float(real_number(tolerance, "tolerance")[0])) <= _MOST_TOLERANCE:
        raise ValueError(f"`tolerance` must be from 0 to {_MOST_TOLERANCE}, not {tolerance}.")
    return value


class Choice(NamedTuple):
    route: Route
    fewest_errors: int | None  # None if only the route will tell


def _distinct(*chunks: Words) -> Words:
    words = np.concatenate(chunks)
    return words[are_first(merge_equal(words)[0])]


def _alone(words: Words, goal: Goal) -> Route:
    frame, nothing = Frame(goal, 0, int(count_ones(words)[0])), np.zeros(1, np.int64)
    plan = partial(task, frame.law, Outcomes(nothing, nothing, nothing, np.zeros(1)), frame.lost)
    return Route("the hypergeometric law", frame.seconds(1, 1), plan)


def cell_routes(words: Words, goal: Goal, enough: float = math.inf) -> Iterator[Route]:
    """For these distinct vectors. `enough` is the time of a route that is known already."""
    if len(words) == 1:
        yield _alone(words, goal)
        return
    chain, rows = find_chain(words, goal.n_objects), RowClasses.of(words, goal)
    found = [*(chain.routes(goal) if chain else ()), *(state_routes(rows) if rows else ())]
    yield from found
    if rows:
        yield from search_routes(rows, min([enough, *map(_cost, found)]))


def quickest(offer: Callable[[Goal], Sequence[Route]], goal: Goal) -> Route | None:
    """Nothing is pruned where the whole law is quick to get."""
    whole = min(offer(goal._replace(tolerance=0.0)), key=_cost, default=None)
    if not goal.tolerance or (whole and whole.seconds <= _UNPRUNED_SECONDS):
        return whole
    return min([*filter(None, [whole]), *offer(goal)], key=_cost, default=None)


def _from_cells(rows: BitRows, goal: Goal) -> Choice:
    plain = enumeration_route(rows, goal.train_size, goal.learner)
    if plain.seconds < _NO_CHOICE_SECONDS or rows.packed_bytes > _MOST_BYTES:
        return Choice(plain, None)
    [words] = compute([task(_distinct, *rows.chunks)], "Reading", is_light=True)
    other = quickest(lambda goal: list(cell_routes(words, goal, plain.seconds)), goal)
    return Choice(min(plain, other or plain, key=_cost), int(count_ones(words).min()))


def beyond_reach(route: Route, effort: Effort) -> str:
    if route.seconds == math.inf:
        cost = "need tables that are too large for memory"
    elif route.seconds >= FOREVER:
        cost = "take over 1e270 years"
    else:
        limit = duration(effort.max_seconds)
        cost = f"take about {duration(route.seconds)} of one core, and `max_seconds` allows {limit}"
    return f"An exact result is beyond reach: the quickest way, by {route.name}, would {cost}."


def choose_route(errors: ErrorMatrix, l: int, learner: str, effort: Effort) -> Choice:
    goal, own, choices = Goal(errors.shape[0], l, learner, effort.tolerance), errors.own_law, []
    if own and (route := quickest(own.routes, goal)):
        choices.append(Choice(route, own.fewest_errors))
    if not choices and isinstance(errors, UnbuiltMatrix):
        raise ValueError(
            f"No exact law is known for {errors.name} with the {learner} learner and these layers, "
            "and its matrix is too large to build. Use `estimate` on a `families.random_subset`."
        )
    is_open = not choices or choices[0].route.seconds > effort.max_seconds
    if is_open and not isinstance(errors, UnbuiltMatrix):
        choices.append(_from_cells(errors.bits, goal))
    choice = min(choices, key=lambda choice: choice.route.seconds)
    if choice.route.seconds > effort.max_seconds:
        target = " on a `families.random_subset`" * isinstance(errors, UnbuiltMatrix)
        raise ValueError(f"{beyond_reach(choice.route, effort)} Use `estimate` or `bound`{target}.")
    return choice
