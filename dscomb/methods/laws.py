"""Each approach's law for each problem, in as few graphs as stay small, and the sums over them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dscomb.data.census import OwnGraph
from dscomb.data.checkpoint import drafts, records, tidy
from dscomb.data.tasks import Lazy, Stage, compute, constant, round_tiles, task
from dscomb.methods.bounds import BOUNDS, census_law
from dscomb.methods.enumeration import all_partitions, plan_shared_ties
from dscomb.methods.exact import choose_route
from dscomb.methods.graph import plan_graph
from dscomb.methods.problem import Problem
from dscomb.methods.tallying import Tallier, Tally
from dscomb.results.exact_law import ExactLaw
from dscomb.results.grid import Grid, Outline
from dscomb.results.law import BoundLaw, Measures
from dscomb.results.measures import plan_measures, with_loss

Pair = tuple[Problem, str]  # with an approach

_LIGHT_CELLS = 2**33  # a few milliseconds
_CELLS_A_SECOND = 2**38  # of an exact route, which is one task up to 30 ms


class _Computed(NamedTuple):
    law: ExactLaw
    fewest_errors: int


Found = Tally | _Computed | BoundLaw


class Laws:
    """`place` says in the progress where this work stands in a longer call.

    A checkpoint keeps the bounds' laws, unless they are `for_one_grid`. `earlier` has the same
    problems with fewer partitions, which are not counted again.
    """

    def __init__(
        self,
        problems: Sequence[Problem],
        approaches: Sequence[str],
        place: str = "",
        *,
        for_one_grid: bool = False,
        earlier: Laws | None = None,
    ) -> None:
        self._problems, self._approaches, self._place = problems, approaches, place
        self._pairs = [(problem, name) for problem in problems for name in approaches]
        self._cells = sum(problem.cells(name) for problem, name in self._pairs if name != "exact")
        self._plans: dict[Pair, Lazy[Found]] = {}
        self._talliers: dict[Pair, Tallier] = {}
        self._found: dict[Pair, Found] = {}
        self.extras: list[Any] = []
        self.routes: list[str] = []  # to each problem's exact law
        for index, problem in enumerate(problems):
            self._plan(problem, for_one_grid, earlier._sample(index) if earlier else None)

    def _sample(self, index: int) -> tuple[int, Tally]:
        problem = self._problems[index]
        tally = self._found[problem, "mc"]
        assert isinstance(tally, Tally)
        return len(problem.partitions), tally

    def _plan(self, problem: Problem, for_one_grid: bool, start: tuple[int, Tally] | None) -> None:
        l, graph = problem.train_size, None
        for name in self._approaches:
            if name in BOUNDS:
                rows, bound = problem.errors.bits, BOUNDS[name]
                bound.check(rows.n_bits, problem.asked_sizes)
                own = problem.errors.own_law
                if bound.pins and isinstance(own, OwnGraph) and (census := own.census()):
                    law = census_law(rows.n_bits, l, census, bound.pins)
                    self._plans[problem, name] = constant(law)
                    continue
                graph = graph or plan_graph(problem.errors)
                saving = (drafts if for_one_grid else records)("law", *problem.subject(name))
                self._plans[problem, name] = saving.saved(
                    (), bound.plan(rows, l, graph), bound.rebuild
                )
            elif name == "exact":
                self._plan_exact(problem)
            else:
                sample = problem.partitions, problem.learner, problem.seed, start
                self._talliers[problem, name] = Tallier(problem.errors.bits, *sample)

    def _plan_exact(self, problem: Problem) -> None:
        l, learner, pair = problem.train_size, problem.learner, (problem, "exact")
        route, fewest = choose_route(problem.errors, l, learner, problem.effort)
        self._cells += route.seconds * _CELLS_A_SECOND
        self.routes.append(route.name)
        if route.plan:
            self._plans[pair] = task(_Computed, route.plan(), fewest)
            return
        rows = problem.errors.bits
        if learner == "random":
            self._plans[pair] = plan_shared_ties(rows, all_partitions(rows, l))
        else:
            self._talliers[pair] = Tallier(rows, all_partitions(rows, l), learner, problem.seed)

    def _compute(self, plans: Mapping[Any, Lazy[Any]], stage: Stage | str) -> dict[Any, Any]:
        values = compute(list(plans.values()), stage, is_light=self._cells < _LIGHT_CELLS)
        return dict(zip(plans, values, strict=True))

    def _count(self, pairs: Sequence[Pair], extras: Sequence[Lazy[Any]]) -> None:
        plans: dict[Any, Lazy[Any]] = dict(enumerate(extras))
        plans |= {pair: self._plans[pair] for pair in pairs if pair in self._plans}
        waiting = {pair: self._talliers[pair] for pair in pairs if pair in self._talliers}
        stage = Stage(f"Counting errors{self._place}")
        found: dict[Any, Any] = {}
        while plans or waiting:
            room, running = round_tiles(), []
            for pair, tallier in waiting.items():
                if room > 0:
                    plans[pair], room = tallier.plan_round(room)
                    running.append(pair)
            stage.later = sum(tallier.tiles_left for tallier in waiting.values())
            found |= self._compute(plans, stage)
            for pair in running:
                waiting[pair].accept(found[pair])
            tidy()
            plans, waiting = {}, {pair: each for pair, each in waiting.items() if each.tiles_left}
        self.extras += [found.pop(index) for index in range(len(extras))]
        self._found |= found

    def count(self, extras: Sequence[Lazy[Any]] = ()) -> None:
        """Find all laws, and further values that share their graph."""
        self._count(self._pairs, extras)

    def outlines(self) -> list[Outline]:
        """By-products of `count`, which spare a pass over each matrix."""
        found = [(each, self._found[each, self._approaches[0]]) for each in self._problems]
        return [
            Outline(each.errors.shape[0], each.train_size, each.errors.shape[1], law.fewest_errors)
            for each, law in found
        ]

    def measure(
        self, grid: Grid, by_layer: bool = False, risk: float | None = None
    ) -> dict[Pair, Measures]:
        """The measures, from a checkpoint or else from the laws, which are found if need be."""
        asked = {pair: (grid, by_layer, risk if pair[1] == "mc" else None) for pair in self._pairs}
        subjects = {pair: (*pair[0].subject(pair[1]), *asked[pair]) for pair in asked}
        saving = {pair: records("measures", *subjects[pair]) for pair in asked}
        missing = [pair for pair in asked if not saving[pair].known]
        self._count([pair for pair in missing if pair not in self._found], ())
        sums: dict[Pair, Lazy[Measures]] = {}
        for pair, each in saving.items():
            steps = drafts("sums", *subjects[pair])
            if each.known:
                sums[pair] = each.load(())
            else:
                found = self._found[pair]
                law = found.law if isinstance(found, Tally | _Computed) else found
                plan = plan_measures(law, *asked[pair], steps)
                if pair[1] == "exact":
                    plan = task(with_loss, plan, law.lost if isinstance(law, ExactLaw) else 0.0)
                sums[pair] = each.saved((), plan)
        measures = self._compute(sums, f"Summing tails{self._place}")
        tidy(with_drafts=True)
        return measures
