"""Sokolov's sources bound (2012), wherever it is below a classifier's SC term."""

from functools import partial

from dscomb.data.rows import BitRows
from dscomb.data.tasks import Lazy
from dscomb.kernels.duels import duel_chances
from dscomb.methods.graph_parts import GraphPlan
from dscomb.methods.rival_field import SOURCES, plan_field, plan_law
from dscomb.results.term_law import TermLaw

_LEAST_SOURCES, _MOST_DUELS = 3, 2**16


def plan_sokolov(rows: BitRows, l: int, graph: GraphPlan) -> Lazy[TermLaw]:
    count = max(_LEAST_SOURCES, min(_MOST_DUELS // rows.n_rows, SOURCES))
    field = plan_field(rows, l, graph, l / rows.n_bits, count)
    return plan_law(rows, field, partial(duel_chances, by_sokolov=True))
