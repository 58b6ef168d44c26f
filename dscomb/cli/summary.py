"""A result as tables that a newcomer can read."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from rich.console import Console

import dscomb
from dscomb.cli.tables import NOTICEABLE, figure, print_table
from dscomb.cli.terminal import printable
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.text import amount

_APPROACHES = {
    "mc": "Monte-Carlo",
    "exact": "over all partitions",
    "vc": "Vapnik-Chervonenkis (union) bound",
    "uc": "uniform connectivity bound",
    "sc": "splitting-and-connectivity bound",
    "rival": "rival bound",
    "sokolov": "Sokolov's sources bound",
    "cover": "Frey and Tolstikhin's cover bound",
    "classical": "classical closed form",
    "inversion": "inverted hypergeometric tail",
    "profile": "monotonicity-profile bound",
    "reference": "bound from a best monotone classifier",
    "nearest": "over all partitions",
    "permutational": "permutational Rademacher bound",
}
_SPLITS = {"by group": "some groups; the others", "by class": "a share of each class, {}"}
_MOST_ROWS = 8
_WIDEST_TEXT = 100
_EPSILON = "Overfitting that is exceeded with a chance of at most eta (epsilon)"
_TAILS = {
    "Q": "Chance that overfitting is at least eps (Q)",
    "R": "Chance that the test error rate is at least eps (R)",
}
_COUNTED = {
    "errors": "All errors",
    "positives": "Covered positives: their share in train less that in test",
    "negatives": "Covered negatives: their share in test less that in train",
}
_COUNTS = {
    "n_classifiers": "as given",
    "growth bound": "the family's growth bound",
    "columns": "the number of columns",
}


def _cells(one: xr.Dataset, name: str) -> list[str]:
    """One approach's value, and its interval if it has one."""
    kind, value = one["kind"].item(), one[name].item()
    # A mean that is 0 comes with rounding noise; a tiny probability is real.
    text = figure(value if name in ("Q", "R") else round(value, 14), kind)
    if kind != "estimate":
        return [text]
    return [text, " to ".join(figure(one[f"{name}_{end}"].item()) for end in ("low", "high"))]


def _thin(positions: Sequence[int]) -> Sequence[int]:
    return positions[:: max(1, -(-len(positions) // _MOST_ROWS))]


class Page:
    """The tables of one dataset."""

    def __init__(self, console: Console, result: xr.Dataset) -> None:
        self._console, self._result = console, result
        self._each = [result.isel(approach=i) for i in range(result.sizes["approach"])]
        self._heads = []
        for one in self._each:
            self._heads.append("\n".join([one["approach"].item(), *one["kind"].item().split()]))
            if one["kind"] == "estimate":
                self._heads.append("95% interval")

    def _table(self, title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        print_table(self._console, title, heads, rows)

    def legend(self) -> None:
        L, l = (self._result[name].item() for name in ("L", "train_size"))
        how = self._result.coords["partitioned"].item() if "partitioned" in self._result else ""
        sizes = f"{l:,} objects; the other {L - l:,}"
        meaning = "Overfitting is its test error rate minus its train error rate.\n"
        self._console.print(
            f"A learner picks a classifier on {_SPLITS.get(how, '{}').format(sizes)} test it.\n"
            + meaning * ("epsilon" in self._result)
        )
        for one in self._each:
            approach = one["approach"].item()
            detail = f"learner: {one['learner'].item()}"
            if "steps" in one.attrs:
                detail += f"; {int(one.attrs['steps']):,} steps of random walks"
            elif one["kind"] == "estimate":
                detail += f"; {int(one.attrs['partitions']):,} partitions"
                detail += ", by importance" * (one.attrs.get("sampling") == "importance")
            meaning = _APPROACHES.get(approach, "refitted on each partition")
            if approach == "exact" and "exact_by" in one.attrs:
                meaning = f"by {one.attrs['exact_by']}"
            self._console.print(f"  {approach}: {meaning}; {detail}")
        if any("ERM" in one["learner"].item() for one in self._each):
            self._console.print("  (An ERM picks a classifier with the fewest train errors.)")
        if "lost_mass" in self._result and (lost := self._result["lost_mass"].max().item()):
            most = figure(lost, "upper bound")
            self._console.print(f"  Pruning has moved no exact probability by more than {most}.")

    def means(self) -> None:
        rows = [
            [title, *(cell for one in self._each for cell in _cells(one, name))]
            for name, title in [("CCV", "test error (CCV)"), ("EOF", "overfitting (EOF)")]
            if name in self._result
        ]
        self._table("Expected values", ["", *self._heads], rows)

    def along(self, title: str, name: str, dimension: str, positions: Iterable[int]) -> None:
        rows = [
            [
                f"{self._result[dimension][i].item():.6g}",
                *(cell for one in self._each for cell in _cells(one.isel({dimension: i}), name)),
            ]
            for i in positions
        ]
        self._table(title, [dimension, *self._heads], rows)

    def telling_eps(self, name: str) -> list[int]:
        """A few thresholds over which the tightest approach falls, and a few for the others."""
        values = self._result[name].to_numpy()
        falling = (values > NOTICEABLE) & (values < 1 - NOTICEABLE)
        tightest = falling[values.sum(axis=1).argmin()]
        own, others = (np.flatnonzero(f).tolist() for f in (tightest, falling.any(0) & ~tightest))
        return sorted([*_thin(own), *_thin(others)[::2]] or _thin(range(values.shape[1])))

    def layers(self, eps: int) -> None:
        sums = self._result["layer_Q"].isel(eps=eps)
        largest = np.sort(np.argsort(-sums.max("approach").to_numpy(), kind="stable")[:_MOST_ROWS])
        rows = [
            [str(sums["layer"][i].item()), *(f"{value:.3g}" for value in sums[:, i].to_numpy())]
            for i in largest
        ]
        title = f"Layers that add most to Q at eps = {sums['eps'].item():.6g}"
        self._table(title, ["errors", *self._heads], rows)

    def observable(self) -> None:
        at = self._result.isel(eta=np.abs(self._result["eta"].to_numpy() - 0.05).argmin())
        n_draws = at.sizes["draw"]

        def held(share: float) -> str:
            return f"{round(share * n_draws)} of {n_draws}"

        titles = {
            "observable_epsilon": "observable (train rows)",
            "hidden_epsilon": "hidden (test rows)",
            "predicted_epsilon": "predicted (heuristic)",
        }
        rows = [
            [title, *map(figure, at[name].mean("draw").values)] for name, title in titles.items()
        ]
        kinds = at["kind"].to_numpy()
        rows.append(["full sample", *map(figure, at["epsilon"].to_numpy(), kinds, strict=True)])
        rows.append(["the prediction held in", *map(held, at["coverage"].to_numpy())])
        title = (
            f"Can the train sample alone tell? Epsilon at eta = {at['eta'].item():.6g}, "
            f"mean of {n_draws} draws"
        )
        self._table(title, ["", *at["approach"].to_numpy()], rows)
        rows = [
            [
                name,
                figure(at[f"{name}_epsilon"].mean().item(), "upper bound"),
                held(at[f"{name}_coverage"].item()),
            ]
            for name in ("inversion", "permutational")
        ]
        title = "Proved from the train rows alone, at the same eta"
        self._table(title, ["upper bound", "mean epsilon", "draws in which it held"], rows)

    def measures(self, every_eps: bool) -> None:
        self.legend()
        self.tables(every_eps)

    def tables(self, every_eps: bool) -> None:
        result = self._result
        self.means()
        self.along(_EPSILON, "epsilon", "eta", range(result.sizes["eta"]))
        shown = {}
        for name in filter(result.__contains__, _TAILS):
            shown[name] = range(result.sizes["eps"]) if every_eps else self.telling_eps(name)
            self.along(_TAILS[name], name, "eps", shown[name])
        if "layer_Q" in result:
            self.layers(shown["Q"][len(shown["Q"]) // 2])
        if "coverage" in result:
            self.observable()

    def kinds(self, every_eps: bool) -> None:
        result = self._result
        self.legend()
        last, rest = result["last_layer"].max().item(), result["remainder"].max().item()
        added = "left out" if "heuristic" in result["kind"] else "added"
        self._console.print(
            f"  Rules of up to {last:,.0f} errors are summed. The rest has a mass of at most "
            f"{figure(rest, 'upper bound')}, which is {added}."
        )
        for counted, meaning in _COUNTED.items():
            self._console.print(f"\n{meaning}", style="bold underline")
            Page(self._console, result.sel(counted=counted)).tables(every_eps)

    def guarantees(self) -> None:
        result, say = self._result, self._console.print
        self.legend()
        self.along(_EPSILON, "epsilon", "eta", range(result.sizes["eta"]))
        say(f"\nThe least train error rate is {figure(result['train_error'].item())}.")
        if "counted_by" in result.coords:
            count, source = result["n_classifiers"].item(), _COUNTS[result["counted_by"].item()]
            say(f"The inversion counts {count:,.12g} classifiers: {source}.")
        say(result.attrs["assumption"])

    def complexity(self) -> None:
        titles = ["Rademacher complexity (independent signs)", "discrepancy EOF (even splits)"]
        rows = [
            [title, *_cells(one, "complexity")]
            for title, one in zip(titles, self._each, strict=True)
        ]
        count = int(self._result.attrs["partitions"])
        title = f"How well the best classifier fits random signs, from {count:,} draws"
        self._table(title, ["", "estimate", "95% interval"], rows)

    def show(self, every_eps: bool) -> None:
        if "complexity" in self._result:
            self.complexity()
        elif "counted" in self._result.dims:
            self.kinds(every_eps)
        elif "train_error" in self._result:
            self.guarantees()
        else:
            self.measures(every_eps)


def print_heading(
    console: Console, name: str, objects: pd.Index, columns: str, notes: Iterable[str]
) -> None:
    ids = "" if objects.name is None else f" (ids in column {objects.name!r})"
    console.print(printable(f"{name}: {len(objects):,} objects{ids}, {columns}"), style="bold")
    for note in notes:
        console.print(printable(note))


def _graph(console: Console, graph: xr.Dataset) -> None:
    layers = np.unique(graph["errors"])
    console.print(
        f"The SC-graph has {graph.sizes['classifier']:,} distinct classifiers and "
        f"{graph.sizes['edge']:,} edges, in {len(layers):,} layers of {layers[0]:,} to "
        f"{layers[-1]:,} errors."
    )


def print_summary(result: xr.Dataset, matrices: Mapping[str, ErrorMatrix], every_eps: bool) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if "winner" in result:
        lines = dscomb.report_text(result, width=min(console.width, _WIDEST_TEXT)).split("\n")
        print(*map(printable, lines), sep="\n")
        return
    for index, (dataset, errors) in enumerate(matrices.items()):
        if index:
            console.print("\n")
        columns = f"{amount(errors.shape[1])} classifiers"
        print_heading(console, dataset, errors.objects, columns, errors.notes)
        if "edge" in result.dims:
            _graph(console, result)
        else:
            one = result.sel(dataset=dataset)
            if routes := result.attrs.get("exact_by"):
                one = one.assign_attrs(exact_by=routes.split("; ")[index])
            Page(console, one).show(every_eps)
