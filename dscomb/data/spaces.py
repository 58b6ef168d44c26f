"""A family that is known by its neighbours, and need not be listed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dscomb.data.schemes import Scheme
from dscomb.kernels.jit import Floats, Words


@dataclass(frozen=True, eq=False, repr=False)
class Space:
    """A family of any size, for `dscomb.random_walk` and `dscomb.walk_bound`.

    Get one from `families.linear_space` or `families.conjunction_space`.
    """

    name: str
    objects: pd.Index
    family: Any  # as `kernels.moves` describes it
    start: Words  # the key of a good classifier
    errors_of: Callable[[Words], Words]  # packed error vectors, from keys
    seconds: float  # to find one classifier's neighbours, roughly
    shortcut: Any = None  # a family with cheaper moves, if they need not be uniform
    place: Floats = field(default_factory=lambda: np.empty(0))  # of the start, for the shortcut
    scheme: Scheme | None = None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Space {self.name!r}: classifiers of {len(self.objects)} objects>"
