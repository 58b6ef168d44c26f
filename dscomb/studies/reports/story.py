"""What a report says of one dataset, whether as text or as a page."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from dscomb.data.text import counted, spelled_out
from dscomb.studies.reports.wording import Figures, model_name, percent

_LEAST_ROWS = 10
_NOTABLE_SHARE = 0.005
_HALVES = {"uniformly": "the items", "by group": "the groups", "by class": "each class"}


class Section(NamedTuple):
    title: str
    sentences: list[str]


def each_dataset(result: xr.Dataset) -> list[xr.Dataset]:
    if not isinstance(result, xr.Dataset) or "win_share" not in result:
        raise ValueError("Expected the Dataset that `dscomb.report` returns.")
    if "dataset" not in result.dims:
        return [result]
    return [result.isel(dataset=index) for index in range(result.sizes["dataset"])]


class Story:
    """Users' text in it has its control characters spelled out."""

    heads = ("score", "behind by", "wins", "tied", "model")

    def __init__(self, one: xr.Dataset) -> None:
        self._one = one
        found = {str(name): v.values.item() for name, v in one.variables.items() if not v.ndim}
        self._found: dict[str, Any] = found
        self._figures = Figures(found)
        self.name, self.summary = spelled_out(found["dataset"]), spelled_out(found["summary"])
        self.notes = list(map(spelled_out, found["notes"].splitlines()))
        columns = {name: v.values for name, v in one.variables.items() if "classifier" in v.dims}
        self._models = pd.DataFrame(columns, copy=False).dropna(subset="error_rate")

    @staticmethod
    def _name(label: Any) -> str:
        return spelled_out(model_name(label))

    @staticmethod
    def _ranked(models: pd.DataFrame, n_rows: int) -> pd.DataFrame:
        best = models.nsmallest(n_rows, "error_rate", keep="all")
        return best.sort_values(["error_rate", "classifier"]).head(n_rows)

    @property
    def size(self) -> str:
        found = self._found
        ids = f" (ids in column {found['id_column']!r})" if found["id_column"] else ""
        grouped = f" in {found['n_groups']:,} groups" * (found["partitioned"] == "by group")
        return f"{found['L']:,} items{ids}{grouped}, {counted(found['D'], 'model')}"

    @property
    def answers(self) -> list[tuple[str, str, str]]:
        """Each with its title and its kind."""
        found, figures, L = self._found, self._figures, self._found["L"]
        right = L - round(found["observed_error"] * L)
        return [
            ("Score", figures.score(found["observed_error"]), f"exact: {right:,} of {L:,} right"),
            ("Luck", figures.points(found["luck"]), "estimate"),
            ("Expect on fresh items", figures.score(found["expected_error"]), "estimate"),
            ("Range of the true score", figures.range, "95%, checked by simulation"),
        ]

    @property
    def winner(self) -> str:
        return self._name(self._found["winner"])

    def _runner_up(self) -> list[str]:
        found = []
        for one in self._ranked(self._models.query("disagreements > 0"), 1).to_dict("records"):
            ends = " to ".join(self._figures.number(one[end]) for end in ("gap_low", "gap_high"))
            won = (one["disagreements"] - round(one["gap"] * self._found["L"])) // 2
            found.append(
                f"The runner-up, {self._name(one['classifier'])}, is "
                f"{self._figures.points(one['gap'])} behind (paired 95% interval {ends}). It is "
                f"right on {won:,} of the {counted(one['disagreements'], 'item')} where the two "
                "differ."
            )
        return found

    @property
    def ties(self) -> Section:
        models, D = self._models, self._found["D"]
        n_tied, n_level = int(models["tied"].sum()) - 1, int((models["gap"] == 0).sum()) - 1
        [share] = models["win_share"][models["classifier"] == self._found["winner"]]
        sentences = [
            f"{counted(n_tied, 'other model')} could really be the best, at 95% confidence."
            if n_tied
            else "None: at 95% confidence, no other model is really the best.",
            f"On a random half of the items, the winner wins {percent(share)} of the time.",
        ]
        if n_level:
            sentences.append(
                f"{n_level + 1:,} models share the top score. The first by name is the winner here."
            )
        if n_copies := D - self._found["n_distinct"]:
            sentences.append(
                "Models that are right on the very same items count once and share their wins, "
                f"which merges {n_copies:,} of the {D:,} into others."
            )
        return Section("Who is tied with the winner", sentences + self._runner_up())

    def table(self, most: int) -> tuple[list[list[str]], list[str]]:
        """The best models, as far as they are tied or win now and then; and a word on the rest."""
        models, figures = self._ranked(self._models, most), self._figures
        is_notable = models["tied"].to_numpy(bool) | (models["win_share"] >= _NOTABLE_SHARE)
        last = max(_LEAST_ROWS, int(np.flatnonzero(is_notable)[-1]) + 1)
        shown = models if len(self._models) <= most else models.head(last)
        rows = [
            [
                figures.score(one["error_rate"]),
                figures.number(one["gap"]),
                percent(one["win_share"]),
                "yes" if one["tied"] else "no",
                self._name(one["classifier"]),
            ]
            for one in shown.to_dict("records")
        ]
        rest = self._models.drop(index=shown.index)
        word = (
            f"Not shown: {counted(len(rest), 'model')}, with {percent(rest['win_share'].sum())} of "
            f"the wins; {int(rest['tied'].sum()):,} tied. The saved result lists all."
        )
        return rows, [word] * bool(len(rest))

    def _curve(self, name: str, style: str) -> str:
        points = self._one[name].to_series().dropna()
        return ", ".join(f"{self._figures.number(v)} at {k:{style}}" for k, v in points.items())

    def _cross_checks(self) -> list[str]:
        found, figures = self._found, self._figures
        bootstrap = (
            "BBC-CV, which resamples instead of splitting, is left out: it would take too long."
            if np.isnan(found["bbc_error"])
            else f"BBC-CV, which resamples instead of splitting, expects "
            f"{figures.score(found['bbc_error'])} "
            f"(95% range {figures.scores(found['bbc_low'], found['bbc_high'])})."
        )
        return [
            bootstrap,
            "If ties always went to the worst or to the best model, the expected score would be "
            f"{figures.scores(found['optimistic_error'], found['pessimistic_error'])}.",
            f"Points of luck by the number of models: {self._curve('luck_by_models', ',')}.",
            f"Points of luck by the share of items used for picking: "
            f"{self._curve('luck_by_train_size', '.0%')}.",
        ]

    @property
    def closing(self) -> list[Section]:
        found, settings = self._found, self._one.attrs
        half = _HALVES[found["partitioned"]]
        method = [
            f"The best model was picked on a random half of {half} and scored on the rest, "
            f"{int(settings['partitions']):,} times (seed {settings['seed']}). Picking on half "
            "overstates the luck a little.",
            f"Apart from the range, the luck and the expected score have a Monte-Carlo standard "
            f"error of {self._figures.points(found['expected_error_se'], 1)}.",
        ]
        checks = [Section("Cross-checks", self._cross_checks())] if "bbc_error" in found else []
        not_covered = Section("What this does not cover", found["not_covered"].splitlines())
        return [*checks, Section("Method", method), not_covered]
