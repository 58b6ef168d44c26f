"""Progress on standard error, and users' text made safe for a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dscomb.data.text import spelled_out

_QUIET_SECONDS = 5  # between two lines of progress in a log


def printable(text: str) -> str:
    """Spell out control characters, and whatever the output's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return spelled_out(text).encode(encoding, "backslashreplace").decode(encoding)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A progress hook: a bar on a terminal, and elsewhere a line now and then."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    quiet_until = time.monotonic() + _QUIET_SECONDS
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        line = bar.add_task("Loading", total=None)

        def show(stage: str, done: int, total: int) -> None:
            nonlocal quiet_until
            if done == 0:
                bar.reset(line)
            bar.update(line, description=stage, completed=done, total=total)
            if bar.disable and time.monotonic() > quiet_until:
                quiet_until = time.monotonic() + _QUIET_SECONDS
                print(f"{stage}: {done:,} of {total:,} steps", file=sys.stderr, flush=True)

        yield show
