"""Level-wise bounds for conjunctions: on their errors, their positives and their negatives."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import xarray as xr

from dscomb.data.arguments import train_count, whole_number
from dscomb.data.matrix import ErrorMatrix, as_matrix
from dscomb.data.partitions import TrainSize
from dscomb.data.tasks import Lazy, compute, constant, reduce_tree, session, task
from dscomb.kernels.closed_gaps import ERRORS, NEGATIVES, POSITIVES, Split, add_terms, layer_chances
from dscomb.kernels.closed_sets import Counts
from dscomb.kernels.jit import Floats, plain
from dscomb.methods.exact import TOLERANCE, check_effort
from dscomb.methods.problem import check_splittable, check_uniform, choices
from dscomb.methods.rule_sets import RuleSet, Survey
from dscomb.results.dataset import build_dataset, texts
from dscomb.results.gap_law import GapMarginal, gap_table
from dscomb.results.grid import Grid, Numbers, Outline, default_eps, parse_eps, parse_eta
from dscomb.results.measures import overfitting_measures

Method = Literal["sc", "rival"]

KINDS = {"errors": ERRORS, "positives": POSITIVES, "negatives": NEGATIVES}
_LEAST_MASS = 1e-290


class Tables(NamedTuple):
    """By method and kind."""

    masses: Floats
    lost: Floats


def _chances(shared: Survey, chains: Counts, split: Split) -> Floats:
    marks, chains = plain(shared.marks, np.int32), plain(chains, np.int32)
    return layer_chances(shared.sites.plain(), marks, chains, split)


def _add(*parts: Floats) -> Floats:
    return sum(parts[1:], parts[0])


def plan_chances(rules: RuleSet, shared: Lazy[Survey], split: Split) -> Lazy[Floats]:
    """By layer, a cap on the chance that the learner picks a rule there other than the empty one."""
    slices = rules.slices(rules.n_objects)
    return reduce_tree(_add, [task(_chances, shared, chains, split) for chains, _, _ in slices])


def tabulate(
    records: Counts, split: Split, methods: Sequence[str], kinds: Sequence[int], negligible: float
) -> Tables:
    empty = gap_table(split.L, split.l, negligible)
    masses = np.zeros((len(methods), len(kinds), *empty.shape))
    lost = [
        [
            add_terms(records, split, kind, method == "rival", negligible, table)
            for kind, table in zip(kinds, tables, strict=True)
        ]
        for method, tables in zip(methods, masses, strict=True)
    ]
    return Tables(masses, np.array(lost))


def _add_tables(*parts: Tables) -> Tables:
    return Tables(*(_add(*column) for column in zip(*parts, strict=True)))


def rule_bound(
    rules: ErrorMatrix,
    *,
    method: Method | Sequence[Method] = "sc",
    train_size: TrainSize = 0.5,
    eps: Numbers = None,
    eta: Numbers = None,
    tolerance: float = TOLERANCE,
    layers: int | None = None,
) -> xr.Dataset:
    """Bound the overfitting of the best conjunction, in its errors and in both their kinds.

    The learner takes a rule with the fewest train errors, and among those one with the most errors.
    The sum goes up through the layers, and stops where the rest is proved to be negligible.

    Parameters
    ----------
    rules : ErrorMatrix
        As `dscomb.families.conjunctions` returned it.
    method : {"sc", "rival"}, or a list of them
        ``"rival"`` lowers each SC term by its rule's chance against the best rule.
    train_size, eps, eta
        As for `dscomb.estimate`.
    tolerance : float
        About how much mass may be left unsummed. A proved cap on it, the ``remainder``, is added
        to every Q.
    layers : int, optional
        Sum only so many of the lowest layers, and add nothing, as the 2011 paper does. That is a
        heuristic, and on noisy data it is often below the truth.

    Returns
    -------
    xarray.Dataset
        ``Q``, ``log10_Q``, ``epsilon``, ``EOF`` and ``mass`` as from `dscomb.bound`, with
        ``remainder`` and ``last_layer``, and with the dimension ``counted``. At ``"positives"``
        overfitting is the share of covered positives among the train objects less that among the
        test objects, so ``epsilon`` is the paper's ε_p. At ``"negatives"`` it is the reverse for
        covered negatives, which gives ε_n.

    Examples
    --------
    >>> from dscomb import families
    >>> x = np.arange(100)
    >>> rules = families.conjunctions(x[:, None], (x < 40) ^ (x % 9 == 0))
    >>> rule_bound(rules, eta=0.1).epsilon.sel(counted="negatives").item()
    0.06
    """
    if not isinstance(family := as_matrix(rules).own_law, RuleSet):
        raise ValueError(f"`rules` must come straight from `families.conjunctions`; got {rules!r}.")
    check_uniform("A bound", rules)
    check_splittable(rules)
    methods, etas = choices(method, "method", get_args(Method)), parse_eta(eta)
    (L, D), fewest = rules.shape, family.fewest_errors
    l, tolerance = train_count(train_size, L), check_effort(tolerance, eta=etas).tolerance
    grid = Grid(default_eps(Outline(L, l, D, fewest)) if eps is None else parse_eps(eps), etas)
    last = None if layers is None else min(fewest + whole_number(layers, "layers", 1) - 1, L)
    shared, split = constant(family.shared), family.split(l)
    with session():
        [chances] = compute([plan_chances(family, shared, split)], "Layers", is_light=family.is_light)
        above = np.append(chances[:0:-1].cumsum()[::-1], 0)
        last = max(int(np.argmax(above <= tolerance / 2)), fewest) if last is None else last
        given = split, methods, [*KINDS.values()], max(tolerance / (8 * D), _LEAST_MASS)
        parts = [
            task(tabulate, task(Survey.records, shared, *each, last, layers is None), *given)
            for each in family.slices(last)
        ]
        [tables] = compute([reduce_tree(_add_tables, parts)], "Summing", is_light=family.is_light)
    raised = tables.masses * (1 + 1e-15 * (L + 64))  # lest rounding lower a bound
    remainders = tables.lost + above[last] + (layers is not None and family.n_positives > last)
    datasets: dict[str, Any] = {"dataset": [rules.name], "L": [L], "D": [D], "train_size": [l]}
    approaches = {
        "approach": methods,
        "kind": ["upper bound" if layers is None else "heuristic"] * len(methods),
        "learner": ["pessimistic"] * len(methods),
    }
    results = []
    for kind in range(len(KINDS)):
        row = [
            overfitting_measures(GapMarginal(L, l, table, rest * (layers is None)), grid)
            | {"remainder": rest, "last_layer": last}
            for table, rest in zip(raised[:, kind], remainders[:, kind], strict=True)
        ]
        results.append(build_dataset([row], grid, datasets, approaches, {}))
    return xr.concat(results, xr.DataArray(texts([*KINDS]), dims="counted")).transpose(
        "dataset", "approach", ...
    )
