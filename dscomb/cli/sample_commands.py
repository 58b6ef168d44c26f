"""The commands that take tables of features and labels, and no error matrix."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import dscomb
from dscomb.cli.options import (
    MaxSeconds,
    Running,
    Sampled,
    Saving,
    Seed,
    Setting,
    Several,
    Tolerance,
    TrainSize,
)
from dscomb.cli.running import run_on_samples

Tables = Annotated[
    str, Parameter(help="Tables with a row for each object: its features and its label.")
]
Metric = Annotated[str, Parameter(help="The distance, by its name in scikit-learn.")]


def knn_ccv(
    *tables: Tables,
    n_neighbors: Annotated[
        Sequence[int], Several, Parameter(help="How many neighbours vote; one number or several.")
    ] = (1,),
    train_size: TrainSize = 0.5,
    ties: Annotated[
        Literal["random", "index", "pessimistic", "optimistic"],
        Parameter(
            help="Which of equally far neighbours come first: any, upper rows, wrong or right ones."
        ),
    ] = "random",
    metric: Metric = "euclidean",
    tolerance: Tolerance = 1e-12,
    reading: Sampled,
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Compute the nearest-neighbour rule's test error rate exactly, over all partitions."""

    def method(X: Any, y: Any, name: str) -> Any:
        return dscomb.knn_ccv(
            X, y, n_neighbors, train_size, ties=ties, metric=metric, tolerance=tolerance, name=name
        )

    run_on_samples(method, tables, reading, running, saving)


def isotonic_ccv(
    *tables: Tables,
    train_size: TrainSize = 0.5,
    tolerance: Tolerance = 1e-12,
    max_seconds: MaxSeconds = 600,
    reading: Sampled,
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Bound the test error rate of classifiers that never fall as a feature rises."""

    def method(X: Any, y: Any, name: str) -> Any:
        return dscomb.isotonic_ccv(
            X, y, train_size, tolerance=tolerance, max_seconds=max_seconds, name=name
        )

    run_on_samples(method, tables, reading, running, saving)


def try_out(
    learners: Callable[[], dict[str, Any]],
    describe: Callable[[Any, Any], str] | None,
    table: str,
    partitions: int,
    seed: int,
    reading: Sampled,
    setting: Setting,
    running: Running,
    saving: Saving,
    categories: bool = False,
) -> None:
    """The first learner is fitted on all objects too, if it is to be described."""

    def method(X: Any, y: Any, name: str) -> Any:
        from dscomb.data.cells import Grid, as_labels
        from dscomb.data.features import as_points

        X = X.rename(columns=str)
        if categories:
            points, labels = X, as_labels(y, Grid(None, X.index, X.columns), "X")
        else:
            points, labels = as_points(X, y, "the learners")
        if labels.dtype == object:  # scikit-learn takes objects only if they are text
            labels = labels.astype(str)
        model, *_ = (each := learners()).values()
        told = {"model": describe(model.fit(X, labels), X.index)} if describe else {}
        result = dscomb.estimate_refit(
            each, points, labels, **vars(setting), partitions=partitions, seed=seed, name=name
        )
        return result.assign_attrs(told)

    run_on_samples(method, [table], reading, running, saving, setting, categories)


def as_text(model: Any, objects: Any) -> str:
    return str(model.to_text())


Refits = Annotated[int, Parameter(help="How many random partitions to refit and test on.")]


def prototypes(
    table: Tables,
    /,
    *,
    metric: Metric = "euclidean",
    partitions: Refits = 20,
    seed: Seed = 0,
    reading: Sampled,
    setting: Setting = Setting(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Select prototypes by CCV, and test the selection beside the plain nearest neighbour."""

    def learners() -> dict[str, Any]:
        from sklearn.neighbors import KNeighborsClassifier

        own = dscomb.learners.PrototypeClassifier(metric=metric)
        return {"prototypes": own, "all objects": KNeighborsClassifier(1, metric=metric)}

    def describe(model: Any, objects: Any) -> str:
        kept = objects[model.support_]
        by = "" if objects.name else ", by row from 0"
        return f"The {len(kept):,} prototypes{by}: {', '.join(map(str, kept))}"

    try_out(learners, describe, table, partitions, seed, reading, setting, running, saving)


def tree(
    table: Tables,
    /,
    *,
    max_depth: Annotated[int, Parameter(help="The most tests on the way to a leaf.")] = 3,
    partitions: Refits = 20,
    seed: Seed = 0,
    reading: Sampled,
    setting: Setting = Setting(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Grow a decision tree by exact overfitting, and test that beside Gini's criterion."""

    def learners() -> dict[str, Any]:
        from sklearn.tree import DecisionTreeClassifier

        own = dscomb.learners.OverfittingTreeClassifier(max_depth=max_depth)
        sizes = {"max_depth": max_depth, "min_samples_split": own.min_samples_split}
        return {"tree": own, "gini": DecisionTreeClassifier(**sizes, random_state=0)}

    try_out(learners, as_text, table, partitions, seed, reading, setting, running, saving)


def rules(
    table: Tables,
    /,
    *,
    composition: Annotated[
        Literal["wv", "dl", "lr"],
        Parameter(help="Weighted voting, a decision list, or logistic regression on the rules."),
    ] = "wv",
    correction: Annotated[
        Literal["mc", "sc", "rival"] | None,
        Parameter(help="Judge each rule after the overfitting of its thresholds."),
    ] = None,
    criterion: Annotated[
        Literal["fisher", "entropy", "gini", "chi2"], Parameter(help="What makes a rule good.")
    ] = "fisher",
    max_rules: Annotated[
        int | None, Parameter(help="The most rules; by default 20 for each class.")
    ] = None,
    max_terms: Annotated[int, Parameter(help="The most tests in a rule.")] = 3,
    partitions: Refits = 20,
    seed: Seed = 0,
    reading: Sampled,
    setting: Setting = Setting(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Learn readable rules from numbers and text, and test them beside the commonest class."""

    def learners() -> dict[str, Any]:
        from sklearn.dummy import DummyClassifier

        sizes: dict[str, Any] = {"max_rules": max_rules, "max_terms": max_terms}
        own = dscomb.learners.RuleEnsembleClassifier(
            composition, correction, criterion=criterion, random_state=seed, **sizes
        )
        return {"rules": own, "commonest class": DummyClassifier()}

    try_out(
        learners,
        as_text,
        table,
        partitions,
        seed,
        reading,
        setting,
        running,
        saving,
        categories=True,
    )
