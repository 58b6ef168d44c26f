"""How a command ends: on bad input, or on a signal."""

import atexit
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from dscomb.cli.terminal import printable

_WORDS = {"SIGINT": "interrupted", "SIGTERM": "terminated", "SIGHUP": "hung up"}
_CLEAN_UP_SECONDS = 30


def _leave(received: signal.Signals) -> NoReturn:
    """Exit without waiting for threads, since nothing can interrupt a kernel."""
    with suppress(OSError):  # the terminal may be gone
        print(f"dscomb: {_WORDS[received.name]}", file=sys.stderr, flush=True)
    os._exit(128 + received)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """On Ctrl-C and its kin, unwind, and end in one line and status 128 + the signal."""
    received: list[signal.Signals] = []

    def interrupt(number: int, _: object) -> None:
        if received:  # a second Ctrl-C must not cut the clean-up short
            return
        received.append(signal.Signals(number))
        logging.disable()
        threading.Timer(_CLEAN_UP_SECONDS, _leave, received).start()
        raise KeyboardInterrupt

    former = {
        number: signal.signal(number, interrupt)
        for number in signal.Signals
        if number.name in _WORDS and signal.getsignal(number) != signal.SIG_IGN  # as by nohup
    }
    try:
        yield
    finally:  # whatever the exception: an interrupted import may raise another
        if received:
            atexit._run_exitfuncs()
            _leave(*received)
        for number, handler in former.items():
            signal.signal(number, handler)


@contextmanager
def plain_errors() -> Iterator[None]:
    """On bad input, end in one line and status 1."""
    try:
        yield
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        sys.exit(1)
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"dscomb: error: {printable(str(error) or type(error).__name__)}")
