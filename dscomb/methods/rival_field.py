"""What the rival bound and Sokolov's share: SC terms, each lowered by its chance against others."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dscomb.data.checkpoint import in_drafts
from dscomb.data.memory import check_memory
from dscomb.data.rows import BitRows, Reader, Span
from dscomb.data.tasks import Lazy, spans, task
from dscomb.kernels.bits import count_ones
from dscomb.kernels.duels import Counts, Ladder, strongest
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.overlaps import count_shared
from dscomb.kernels.stairs import into_terms
from dscomb.methods.gathering import plan_gathering, reading_runs
from dscomb.methods.graph_parts import GraphPlan, Links, Numbers, Vertices
from dscomb.results.term_law import TermLaw

SOURCES = 16
# How far s lies below its mean, in standard deviations. Further out, offsets grow by 40% each.
_DEVIATIONS = np.array([-3, -2, -1.5, *np.arange(-1, 4.6, 0.25), 5, 5.5, 6, 7, 8, 10])
_TYPICAL = 2.25
_RUN_ROWS, _CLASSIFIER_BYTES = 2**18, 400
_PART_ROWS, _MOST_PARTS, _TABLE_ROWS = 2**15, 16, 2**12


class Field(NamedTuple):
    """All distinct classifiers, each with its strongest rivals among the best sources."""

    ladder: Ladder
    typical: int  # the ladder's column near which ε(0.05) is decided
    terms: Counts  # rows (m, u, r)
    columns: Numbers
    duels: Counts

    def near(self, stride: int = 1) -> Integers:
        """The ladder's last columns, which are worth costly chances."""
        n_columns = len(self.ladder.offsets)
        columns = np.arange(n_columns - len(_DEVIATIONS), n_columns)
        return columns.compress((columns - self.typical) % stride == 0)

    def hopefuls(self, prospects: Floats, hopeless: float, least: int, most: int) -> Integers:
        """Those whose typical chances are above `hopeless`, within limits on their number."""
        # One with many pinned objects seldom wins, but it may still be a rival that others need.
        scores = prospects - 0.2 * self.terms[:, 1:].sum(axis=1)
        count = min(max(int(np.count_nonzero(scores > hopeless)), least), most, len(scores))
        kept = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        return np.sort(kept[np.lexsort((self.terms[kept, 0], -scores[kept]))[:count]])


class Chances(NamedTuple):
    """Better chances for some classifiers, in some of the ladder's columns."""

    vertices: Integers  # rising
    columns: Integers
    table: Floats

    def lower(self, table: Floats, vertices: Integers, columns: Integers) -> None:
        """Bring another table, of these vertices and columns, down to this one."""
        if len(self.vertices):
            places = self.vertices.searchsorted(vertices).clip(max=len(self.vertices) - 1)
            rows = np.flatnonzero(self.vertices[places] == vertices)
            _, theirs, own = np.intersect1d(columns, self.columns, return_indices=True)
            cells = np.ix_(rows, theirs)
            table[cells] = np.minimum(table[cells], self.table[np.ix_(places[rows], own)])


def _ladder(L: int, l: int, fewest: int) -> tuple[Ladder, int]:
    m = min(fewest + 2 * math.sqrt(fewest) + 4, L / 2)  # of a likely winner
    deviation = math.sqrt(m * (L - m) * l * (L - l) / L**3)
    ranks = np.arange(len(_DEVIATIONS)) - _DEVIATIONS.searchsorted(0)
    offsets = np.sign(ranks) * np.maximum(np.abs(ranks), np.abs(_DEVIATIONS * deviation).round())
    typical, rising = offsets.searchsorted(_TYPICAL * deviation), offsets.tolist()
    while 1.4 * rising[-1] < l * (L - l) / L:
        rising.append(1.4 * rising[-1])
    return Ladder(L, l, np.array(rising[::-1], np.int64)), len(rising) - 1 - int(typical)


def _best_sources(vertices: Vertices, inferiority: Numbers) -> Integers:
    sources = np.flatnonzero(inferiority == 0)
    best = sources[np.argsort(vertices.errors[sources], kind="stable")[:SOURCES]]
    return vertices.columns[np.sort(best)]


def _duels(
    reader: Reader, run: Span, vertices: Vertices, sources: Words, weight: float, count: int
) -> Counts:
    own = slice(*vertices.columns.searchsorted(np.array(run, np.int32)))
    if own.start == own.stop:
        return np.empty((0, min(count, len(sources)), 2), np.int32)
    shared = count_shared(reader(*run), vertices.columns[own] - run[0], sources)
    return strongest(vertices.errors[own], shared, count_ones(sources), weight, count)


def _field(L: int, l: int, vertices: Vertices, links: Links, r: Numbers, *duels: Counts) -> Field:
    terms = np.column_stack([vertices.errors, links.up, r])
    ladder, typical = _ladder(L, l, int(vertices.errors.min()))
    return Field(ladder, typical, terms, vertices.columns, np.concatenate(duels))


def plan_field(rows: BitRows, l: int, graph: GraphPlan, weight: float, count: int) -> Lazy[Field]:
    """With `count` rivals for each, chosen as if its own errors counted `weight` times."""
    check_memory(_CLASSIFIER_BYTES * rows.n_rows, f"Comparing {rows.n_rows:,} classifiers")
    sources = plan_gathering(rows, task(_best_sources, graph.vertices, graph.inferiority))
    runs = reading_runs(rows.rechunk(min(rows.row_limit, _RUN_ROWS)))
    given = graph.vertices, sources, weight, count
    duels = [task(_duels, rows.rereader, run, *given) for run in runs]
    duels = in_drafts(duels, "duels", rows, runs, weight, count)
    return task(_field, rows.n_bits, l, graph.vertices, graph.links, graph.inferiority, *duels)


def _by_layer(field: Field, n_parts: int) -> list[Integers]:
    """The vertices in the order of their terms, in runs of whole layers."""
    m, u, r = field.terms.T
    order = np.lexsort((u.astype(np.int64) << 32 | r, m))
    cuts = m[order].searchsorted(m[order[np.arange(1, n_parts) * len(m) // n_parts]])
    return np.split(order, cuts)


def _sum_layers(
    field: Field, parts: Sequence[Integers], part: int, first: Callable[..., Floats], *more: Chances
) -> list[TermLaw]:
    laws = []
    for start, stop in spans(len(parts[part]), _TABLE_ROWS):
        vertices = parts[part][start:stop]
        terms = field.terms[vertices]
        table = first(field.ladder, terms, field.duels[vertices])
        for better in more:
            better.lower(table, vertices, np.arange(table.shape[1]))
        laws.append(TermLaw(*field.ladder[:2], *into_terms(field.ladder, terms, table)))
    return laws


def _join(*parts: list[TermLaw]) -> TermLaw:
    first, *others = (law for part in parts for law in part)
    return first.plus(*others)


def plan_law(
    rows: BitRows, field: Lazy[Field], first: Callable[..., Floats], *more: Lazy[Chances]
) -> Lazy[TermLaw]:
    """The law with the least of these chances. The `first` are those of the field's duels."""
    n_parts = min(-(-rows.n_rows // _PART_ROWS), _MOST_PARTS)
    parts = task(_by_layer, field, n_parts)
    return task(_join, *(task(_sum_layers, field, parts, i, first, *more) for i in range(n_parts)))
