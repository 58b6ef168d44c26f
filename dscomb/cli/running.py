"""The course of a command: check its outputs, read, compute, save and print."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from dscomb.cli.options import Reading, Running, Saving, Setting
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
    with ExitStack() as outputs:  # a full disk or a failed plot should not cost the other outputs
        outputs.callback(print_summary, result, matrices, bool(setting and setting.eps))
        for save in reversed(writers):
            outputs.callback(save, result)
