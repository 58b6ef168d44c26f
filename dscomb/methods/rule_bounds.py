"""Level-wise bounds for conjunctions: on their errors, their positives and their negatives."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import xarray as xr

from dscomb.data.arguments import train_count, whole_number
from dscomb.data.partitions import TrainSize
from dscomb.data.tasks import compute, constant, reduce_tree, session, task
from dscomb.kernels.closed_gaps import ERRORS, NEGATIVES, POSITIVES, Split, add_terms, layer_chances
from dscomb.kernels.closed_sets import Counts
from dscomb.kernels.jit import Floats, plain, plain_fields
from dscomb.methods.exact import TOLERANCE, check_effort
from dscomb.methods.problem import Errors, by_name, check_uniform, choices, naming
from dscomb.methods.rule_sets import RuleSet, Survey
from dscomb.results.dataset import build_dataset, texts
from dscomb.results.gap_law import GapMarginal, gap_table
from dscomb.results.grid import Grid, Numbers, Outline, default_eps, parse_eps, parse_eta
from dscomb.results.law import Measures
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
    return layer_chances(plain_fields(shared.sites), marks, chains, split)


def _add(*parts: Floats) -> Floats:
    return sum(parts[1:], parts[0])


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


def _measure(
    rules: RuleSet, l: int, methods: Sequence[str], grid: Grid, tolerance: float, layers: int | None
) -> list[list[Measures]]:
    """By kind and method."""
    L, shared, split, is_whole = rules.n_objects, constant(rules.shared), rules.split(l), not layers
    chances = [task(_chances, shared, chains, split) for chains, _, _ in rules.slices(L)]
    [by_layer] = compute([reduce_tree(_add, chances)], "Meeting the best", is_light=rules.is_light)
    above = np.append(by_layer[:0:-1].cumsum()[::-1], 0)
    last = min(rules.fewest_errors + layers - 1, L) if layers else np.argmax(above <= tolerance / 2)
    last = max(int(last), rules.fewest_errors)
    given = split, methods, [*KINDS.values()], max(tolerance / (8 * rules.size), _LEAST_MASS)
    records = (task(Survey.records, shared, *each, last, is_whole) for each in rules.slices(last))
    parts = [task(tabulate, each, *given) for each in records]
    [tables] = compute([reduce_tree(_add_tables, parts)], "Summing", is_light=rules.is_light)
    raised = tables.masses * (1 + 1e-15 * (L + 64))  # lest rounding lower a bound
    remainders = tables.lost + above[last] + (not is_whole and rules.n_positives > last)
    return [
        [
            overfitting_measures(GapMarginal(L, l, table, rest * is_whole), grid)
            | {"remainder": rest, "last_layer": last}
            for table, rest in zip(raised[:, kind], remainders[:, kind], strict=True)
        ]
        for kind in KINDS.values()
    ]


def rule_bound(
    rules: Errors,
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
    rules : ErrorMatrix, or a mapping from dataset name to ErrorMatrix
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
    0.2
    """
    matrices, methods = by_name(rules, "rules"), choices(method, "method", get_args(Method))
    check_uniform("A bound", matrices)
    families, etas = {}, parse_eta(eta)
    for name, matrix in matrices.items():
        with naming(name, matrices):
            if not isinstance(family := matrix.own_law, RuleSet):
                raise ValueError(f"Expected `families.conjunctions` as they are, not {matrix!r}.")
            families[name] = family, train_count(train_size, family.n_objects)
    outlines = [Outline(f.n_objects, l, f.size, f.fewest_errors) for f, l in families.values()]
    grid = Grid(default_eps(*outlines) if eps is None else parse_eps(eps), etas)
    tolerance = check_effort(tolerance, eta=etas).tolerance
    layers = None if layers is None else whole_number(layers, "layers", 1)
    with session():
        found = [_measure(*each, methods, grid, tolerance, layers) for each in families.values()]
    L, l, D, _ = zip(*outlines, strict=True)
    datasets: dict[str, Any] = {"dataset": [*families], "L": L, "D": D, "train_size": l}
    approaches = {
        "approach": methods,
        "kind": ["upper bound" if layers is None else "heuristic"] * len(methods),
        "learner": ["pessimistic"] * len(methods),
    }
    results = [build_dataset(t, grid, datasets, approaches, {}) for t in zip(*found, strict=True)]
    joined = xr.concat(results, xr.DataArray(texts([*KINDS]), dims="counted"))
    return joined.transpose("dataset", "approach", ...)
