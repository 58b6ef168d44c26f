"""The course of a command: check its outputs, read, compute, save and print."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from dscomb.cli.options import Reading, Running, Sampled, Saving, Setting
from dscomb.cli.session import session

if TYPE_CHECKING:
    from dscomb.results.export import Writer


def _writers(saving: Saving, html: str | None, overwrite: bool) -> Iterator[Writer]:
    if saving.out is not None:
        from dscomb.results.export import result_writer

        yield result_writer(saving.out, overwrite=overwrite)
    if saving.plot is not None:
        from dscomb.studies.plots import plot_writer

        yield plot_writer(saving.plot, overwrite=overwrite)
    if html is not None:
        from dscomb.studies.reports.page import page_writer

        yield page_writer(html, overwrite=overwrite)


def _deliver(result: Any, writers: Sequence[Writer], show: Callable[[Any], None]) -> None:
    with ExitStack() as outputs:  # a full disk or a failed plot should not cost the other outputs
        outputs.callback(show, result)
        for save in reversed(writers):
            outputs.callback(save, result)


def run(
    method: Callable[..., Any],
    inputs: Sequence[str] | None,
    reading: Reading,
    setting: Setting | None,
    running: Running,
    saving: Saving,
    html: str | None = None,
    **splits: int | str,
) -> None:
    """Apply a method to the inputs, or to the built-in example for None."""
    if inputs is not None and not inputs:
        raise ValueError("Name an input: a table, an evaluation tool's logs, or a Zarr store.")
    with session(running) as await_workers:
        from dscomb.cli.summary import print_summary
        from dscomb.readers.inputs import example, load_inputs, load_partitions

        writers = list(_writers(saving, html, running.overwrite))
        matrices = example() if inputs is None else load_inputs(inputs, **vars(reading))
        partitions = {name: load_partitions(given) for name, given in splits.items()}
        await_workers()
        result = method(matrices, **(vars(setting) if setting else {}), **partitions)
    every_eps = bool(setting and setting.eps)
    _deliver(result, writers, partial(print_summary, matrices=matrices, every_eps=every_eps))


def run_on_samples(
    method: Callable[[Any, Any, str], Any],
    tables: Sequence[str],
    reading: Sampled,
    running: Running,
    saving: Saving,
    setting: Setting | None = None,
    categories: bool = False,
) -> None:
    """Apply a method to the features, the labels and the name of each table."""
    if not tables:
        raise ValueError("Name an input: a table of features and labels.")
    with session(running) as await_workers:
        import xarray as xr

        from dscomb.cli.sample_summary import print_sample_summary
        from dscomb.readers.files import naming
        from dscomb.readers.inputs import load_samples

        writers = list(_writers(saving, None, running.overwrite))
        samples, parts = load_samples(tables, categories=categories, **vars(reading)), {}
        await_workers()
        for path, (name, (_, X, y, _)) in zip(tables, samples.items(), strict=True):
            with naming(path):
                parts[name] = method(X, y, name)
    result = xr.concat(
        [*parts.values()], "dataset", join="outer", coords="minimal", compat="no_conflicts"
    )
    every_eps = bool(setting and setting.eps)
    _deliver(result, writers, lambda _: print_sample_summary(parts, samples, every_eps))
