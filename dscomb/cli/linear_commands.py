"""The commands for families that are walked in, and for learners that are refitted."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import dscomb
from dscomb.cli.options import MaxSeconds, Running, Sampled, Saving, Seed, Setting, Several
from dscomb.cli.running import run_on_samples
from dscomb.cli.sample_commands import Refits, Tables, as_text, try_out


def walk_bound(
    *tables: Tables,
    family: Annotated[
        Literal["linear", "conjunctions"], Parameter(help="The classifiers to walk among.")
    ] = "linear",
    method: Annotated[
        Sequence[Literal["sc", "uc", "vc"]],
        Several,
        Parameter(alias="--methods", help="One bound or several."),
    ] = ("sc",),
    positive: Annotated[
        str | None, Parameter(help="The class that conjunctions should cover.")
    ] = None,
    at_least: Annotated[
        list[str] | None, Several, Parameter(help="The features that conjunctions test with >=.")
    ] = None,
    steps: Annotated[int, Parameter(help="More steps give narrower intervals.")] = 2**18,
    max_seconds: MaxSeconds = 600,
    seed: Seed = 0,
    reading: Sampled,
    setting: Setting = Setting(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Estimate the bound of a family that is too large to list, by random walks."""
    is_linear = family == "linear"
    if is_linear and (positive is not None or at_least):
        raise ValueError("--positive and --at-least need --family conjunctions.")

    def estimate(X: Any, y: Any, name: str) -> Any:
        from dscomb.readers.features import conjunction_arguments

        if is_linear:
            space = dscomb.families.linear_space(X, y, name=name)
        else:
            given = conjunction_arguments(X, y, positive, at_least)
            space = dscomb.families.conjunction_space(**given, name=name)
        return dscomb.walk_bound(
            space, method=method, **vars(setting), steps=steps, seed=seed, max_seconds=max_seconds
        )

    run_on_samples(estimate, tables, reading, running, saving, setting, not is_linear)


def comboost(
    table: Tables,
    /,
    *,
    criterion: Annotated[
        Literal["train", "sc", "rival", "erm-cv", "lr-cv", "pac-bayes"],
        Parameter(help="What the choice of each member's features minimises."),
    ] = "train",
    n_rounds: Annotated[int, Parameter(help="How many members the committee has.")] = 100,
    max_features: Annotated[int, Parameter(help="The most features of a member.")] = 5,
    partitions: Refits = 20,
    seed: Seed = 0,
    reading: Sampled,
    setting: Setting = Setting(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Boost a committee of small linear classifiers, and test it beside logistic regression."""

    def learners() -> dict[str, Any]:
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        own = dscomb.learners.ComBoostClassifier(
            criterion, n_rounds=n_rounds, max_features=max_features, random_state=seed
        )
        plain = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        return {"comboost": own, "logistic": plain}

    try_out(learners, as_text, table, partitions, seed, reading, setting, running, saving)


def refit(
    table: Tables,
    /,
    *,
    estimator: Annotated[
        Sequence[str],
        Several,
        Parameter(
            help="One scikit-learn classifier or several, each by its name or as a call with "
            "plain values, such as 'DecisionTreeClassifier(max_depth=3)'."
        ),
    ],
    partitions: Refits = 1000,
    seed: Seed = 0,
    reading: Sampled,
    setting: Setting = Setting(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Estimate the overfitting of scikit-learn classifiers, refitted on each partition."""

    def learners() -> dict[str, Any]:
        from dscomb.data.text import numbered
        from dscomb.readers.estimators import read_estimator

        each = [*map(read_estimator, estimator)]
        return dict(zip(numbered(type(one).__name__ for one in each), each, strict=True))

    try_out(learners, None, table, partitions, seed, reading, setting, running, saving)
