"""What a family knows of its size on objects that it has not seen."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Growth:
    """At most the sum of ``weights[i] * C(n - 1, i)`` distinct error vectors on any n objects.

    Every polynomial with whole values has this form, and numbers can be stored as code cannot.
    """

    weights: tuple[int, ...]

    def __call__(self, n_objects: int) -> int:
        return sum(weight * math.comb(n_objects - 1, i) for i, weight in enumerate(self.weights))
