"""The rival bound: a classifier is picked only if it beats all others on the train sample.

Each gets a cheap chance against one strong source, which is the proved remainder for the upper
layers. Those that this leaves in the race get better ones, from a pool and along chains.
"""

from dscomb.data.rows import BitRows
from dscomb.data.tasks import Lazy, task
from dscomb.kernels.duels import duel_chances
from dscomb.kernels.jit import Floats
from dscomb.methods import rival_chains
from dscomb.methods.graph_parts import GraphPlan
from dscomb.methods.rival_field import Field, plan_field, plan_law
from dscomb.methods.rival_pool import choose_pool, plan_pool
from dscomb.results.term_law import TermLaw


def _prospects(field: Field) -> Floats:
    """Each classifier's cheap chance at a typical number of train errors."""
    ladder = field.ladder.at(slice(field.typical, field.typical + 1))
    return duel_chances(ladder, field.terms, field.duels)[:, 0]


def plan_rival(rows: BitRows, l: int, graph: GraphPlan) -> Lazy[TermLaw]:
    field = plan_field(rows, l, graph, 1.0, 1)
    prospects = task(_prospects, field)
    given = field, prospects, choose_pool(rows, field, prospects)
    is_long = rows.n_bits > 4 * rival_chains.SHORTEST_CHAIN
    chains = [rival_chains.plan_chains(rows, l, *given)] if is_long else []
    return plan_law(rows, field, duel_chances, *chains, plan_pool(rows, l, *given, *chains))
