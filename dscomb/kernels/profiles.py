"""The law of the fewest train errors in a layer of a cube interval."""

import math

import numpy as np

from dscomb.kernels.hypergeometric import log_mass, log_tail
from dscomb.kernels.jit import Floats, inner, kernel


@inner
def _log_at(n: float, marked: float, drawn: float, x: float) -> float:
    """The log of the chance that x of the drawn objects are marked."""
    b, c, d = marked - x, drawn - x, n - marked - drawn + x
    return log_mass(x, b, c, d) if min(x, b, c, d) >= 0 else -math.inf


@inner
def _log_up_to(n: float, marked: float, drawn: float, x: float) -> float:
    return log_tail(x, marked - x, drawn - x, n - marked - drawn + x)


@inner
def _log_add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if b > -math.inf else a


@kernel
def _profile(
    n: float, drawn: float, core: float, free: float, spare: float, s: float, logs: Floats
) -> None:
    # With i of the core and j of the free objects drawn, the fewest is max(i, i + j - spare).
    both = core + free
    logs[0] = min(_log_up_to(n, core, drawn, s), _log_up_to(n, both, drawn, s + spare))
    for at in range(1, len(logs)):
        s += 1
        cell, forced = _log_at(n, core, drawn, s), -math.inf
        if free > 0:  # j is at most `spare` and i = s, or j is more and so i < s
            cell += _log_up_to(n - core, free, drawn - s, spare)
            forced = _log_at(n, both, drawn, s + spare) + _log_up_to(both, core, s + spare, s - 1)
        logs[at] = _log_add(logs[at - 1], _log_add(cell, forced))


def log_profile(n: int, drawn: int, core: int, free: int, spare: int, window: range) -> Floats:
    """Of n objects, `drawn` go to train. Classifiers err on all of `core` objects, and on all but
    any `spare` of `free` others. For each z of the window: the log of the chance that one of them
    has at most z train errors. What lies below the window is replaced by a cap, if `free` > 0.
    """
    logs = np.empty(len(window))
    sizes = float(n), float(drawn), float(core), float(free), float(spare)
    _profile(*sizes, float(window.start), logs)
    return logs
