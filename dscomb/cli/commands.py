"""The commands. Numerical libraries are imported inside them, so that help is quick."""

import gc
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from cyclopts import App, Parameter

import dscomb
from dscomb.cli import cluster_commands, linear_commands, sample_commands
from dscomb.cli.options import (
    Checkpoint,
    Count,
    Draws,
    Eta,
    Inputs,
    Learner,
    MaxSeconds,
    Reading,
    Running,
    Saving,
    Seed,
    Setting,
    Several,
    Splits,
    Tolerance,
)
from dscomb.cli.running import run
from dscomb.cli.session import session
from dscomb.cli.stopping import plain_errors
from dscomb.cli.terminal import printable

app = App(
    name="dscomb",
    help=f"{dscomb.__doc__}\n\nTry `dscomb report TABLE`, or `dscomb compare` on built-in data.",
    version=dscomb.__version__,
    result_action="return_value",
)
app.command(cluster_commands.app)
for command in (
    sample_commands.knn_ccv,
    sample_commands.isotonic_ccv,
    sample_commands.prototypes,
    sample_commands.tree,
    sample_commands.rules,
    linear_commands.comboost,
    linear_commands.refit,
    linear_commands.walk_bound,
):
    app.command(command, sort_key=9)

Bound = Literal["vc", "uc", "sc", "rival", "sokolov", "cover", "classical"]


@app.command(sort_key=0)
def report(
    *inputs: Inputs,
    html: Annotated[
        str | None, Parameter(help="Also write one self-contained page with plots.")
    ] = None,
    details: Annotated[
        bool,
        Parameter(
            negative=(),
            help="Add BBC-CV, and luck against the numbers of models and items, as plots do too.",
        ),
    ] = False,
    partitions: Annotated[int, Parameter(help="How many splits to draw.")] = 10_000,
    seed: Seed = 0,
    reading: Reading = Reading(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Tell in plain words how much of the winner's score is luck."""
    details = details or bool(html or saving.plot)
    method = partial(dscomb.report, details=details, partitions=partitions, seed=seed)
    with warnings.catch_warnings(action="ignore", category=dscomb.GroupWarning):  # it is printed
        run(method, inputs, reading, None, running, saving, html=html)


@app.command(sort_key=1)
def compare(
    *inputs: Inputs,
    methods: Annotated[
        list[Literal["mc", "exact", Bound]] | None,
        Several,
        Parameter(alias="--method", help="The approaches; by default mc, vc, uc, sc and rival."),
    ] = None,
    draws: Draws = 20,
    partitions: Splits = 10_000,
    seed: Seed = 0,
    reading: Reading = Reading(),
    setting: Setting = Setting(),
    running: Running = Running(),
    checkpoint: Checkpoint = None,
    saving: Saving = Saving(),
) -> None:
    """Set Monte-Carlo beside the bounds, and the whole sample beside the train sample alone.

    With no input, it runs on all decision stumps of scikit-learn's breast-cancer data.
    """
    method = partial(dscomb.compare, methods=methods, seed=seed, checkpoint=checkpoint)
    given = inputs if inputs or reading != Reading() else None
    run(method, given, reading, setting, running, saving, draws=draws, partitions=partitions)


@app.command(sort_key=2)
def estimate(
    *inputs: Inputs,
    learner: Learner = "pessimistic",
    partitions: Splits = 10_000,
    sampling: Annotated[
        Literal["uniform", "importance"],
        Parameter(help="Importance sampling finds Q however small it is."),
    ] = "uniform",
    precision: Annotated[
        float | None,
        Parameter(help="Draw more partitions until every interval of Q is at most this wide."),
    ] = None,
    seed: Seed = 0,
    reading: Reading = Reading(),
    setting: Setting = Setting(),
    running: Running = Running(),
    checkpoint: Checkpoint = None,
    saving: Saving = Saving(),
) -> None:
    """Estimate overfitting by Monte-Carlo, with 95% intervals."""
    method = partial(
        dscomb.estimate,
        learner=learner,
        seed=seed,
        sampling=sampling,
        precision=precision,
        checkpoint=checkpoint,
    )
    run(method, inputs, reading, setting, running, saving, partitions=partitions)


@app.command(sort_key=3)
def bound(
    *inputs: Inputs,
    method: Annotated[
        Sequence[Bound], Several, Parameter(alias="--methods", help="One bound or several.")
    ] = ("sc",),
    by_layer: Annotated[
        bool, Parameter(negative=(), help="Show what each number of errors contributes.")
    ] = False,
    reading: Reading = Reading(),
    setting: Setting = Setting(),
    running: Running = Running(),
    checkpoint: Checkpoint = None,
    saving: Saving = Saving(),
) -> None:
    """Bound overfitting from above, with proof."""
    bounds = partial(dscomb.bound, method=method, by_layer=by_layer, checkpoint=checkpoint)
    run(bounds, inputs, reading, setting, running, saving)


@app.command(sort_key=9)
def rule_bound(
    *tables: sample_commands.Tables,
    method: Annotated[
        Sequence[Literal["sc", "rival"]],
        Several,
        Parameter(alias="--methods", help="One bound or both."),
    ] = ("sc",),
    tolerance: Tolerance = 1e-12,
    layers: Annotated[
        int | None, Parameter(help="Sum only so many of the lowest layers, which is a heuristic.")
    ] = None,
    reading: Reading = Reading(),
    setting: Setting = Setting(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Bound the overfitting of the best conjunction, in its errors and in both their kinds."""
    bounds = partial(dscomb.rule_bound, method=method, tolerance=tolerance, layers=layers)
    of_rules = replace(reading, family=reading.family or "conjunctions")
    run(bounds, tables, of_rules, setting, running, saving)


@app.command(sort_key=4)
def exact(
    *inputs: Inputs,
    learner: Learner = "pessimistic",
    tolerance: Tolerance = 1e-12,
    max_seconds: MaxSeconds = 600,
    reading: Reading = Reading(),
    setting: Setting = Setting(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Compute overfitting exactly: of a model set, one feature's stumps or a small matrix."""
    method = partial(dscomb.exact, learner=learner, tolerance=tolerance, max_seconds=max_seconds)
    run(method, inputs, reading, setting, running, saving)


@app.command(sort_key=5)
def observable_bound(
    *inputs: Inputs,
    n_test: Annotated[int, Parameter(help="How many unseen objects the bound is for.")],
    method: Annotated[
        Sequence[Literal["inversion", "permutational"]],
        Several,
        Parameter(alias="--methods", help="One bound or both."),
    ] = ("inversion",),
    n_classifiers: Annotated[
        int | None,
        Count,
        Parameter(
            help="For the inversion: the most distinct classifiers on the train and test objects "
            "together. By default the growth bound of a --family, or the number of columns."
        ),
    ] = None,
    eta: Eta = None,
    partitions: Annotated[
        int, Parameter(help="For the permutational bound: how often to split the rows again.")
    ] = 10_000,
    seed: Seed = 0,
    reading: Reading = Reading(),
    running: Running = Running(),
    checkpoint: Checkpoint = None,
    saving: Saving = Saving(),
) -> None:
    """Bound overfitting from above, with proof, from the train rows alone.

    The inputs hold the train rows. The candidates, or their family, must not depend on those rows.
    """
    bounds = partial(
        dscomb.observable_bound,
        n_test=n_test,
        method=method,
        n_classifiers=n_classifiers,
        eta=eta,
        partitions=partitions,
        seed=seed,
        checkpoint=checkpoint,
    )
    run(bounds, inputs, reading, None, running, saving)


@app.command(sort_key=6)
def rademacher(
    *inputs: Inputs,
    partitions: Annotated[
        int, Parameter(help="How many vectors of signs, and how many even splits, to draw.")
    ] = 10_000,
    seed: Seed = 0,
    reading: Reading = Reading(),
    running: Running = Running(),
    checkpoint: Checkpoint = None,
    saving: Saving = Saving(),
) -> None:
    """Estimate the Rademacher complexity, beside the EOF of the discrepancy learner."""
    method = partial(dscomb.rademacher, partitions=partitions, seed=seed, checkpoint=checkpoint)
    run(method, inputs, reading, None, running, saving)


@app.command(sort_key=7)
def sc_graph(
    source: Inputs,
    /,
    *,
    reading: Reading = Reading(),
    running: Running = Running(),
    saving: Saving = Saving(),
) -> None:
    """Build the splitting-and-connectivity graph. With --plot, draw a small one."""
    run(lambda one: dscomb.sc_graph(*one.values()), [source], reading, None, running, saving)


@app.command(sort_key=8)
def convert(
    source: Annotated[str, Parameter(help="A table, a log, a Zarr store or a model set.")],
    store: Annotated[str, Parameter(help="The folder or s3:// URL to write.")],
    /,
    *,
    reading: Reading = Reading(),
    running: Running = Running(),
) -> None:
    """Store a table as a packed, checksummed error matrix."""
    with session(running) as await_workers:
        from dscomb.data.outputs import free_path
        from dscomb.readers.inputs import load_inputs

        free_path(store, overwrite=running.overwrite)
        [matrix] = load_inputs([source], **vars(reading)).values()
        await_workers()
        matrix.to_zarr(store, overwrite=running.overwrite)
    L, D = matrix.shape
    for note in matrix.notes:
        print(printable(note))
    print(printable(f"Wrote {L:,} objects x {D:,} classifiers to {store}"))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. Bad input ends in one message and status 1."""
    gc.set_threshold(100_000)  # spares the imports several full collections
    with plain_errors():
        app(arguments)
