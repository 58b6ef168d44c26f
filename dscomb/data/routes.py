"""Ways to an exact law, and the families that know one of their own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from dscomb.data.tasks import Lazy

FOREVER = 1e300


class Goal(NamedTuple):
    """Whose law is wanted, and about how much of its mass pruning may lose."""

    n_objects: int
    train_size: int
    learner: str
    tolerance: float


class Route(NamedTuple):
    name: str  # reads well after "by"
    seconds: float  # on one core, roughly; at most `FOREVER`, or infinite if it would not fit
    plan: Callable[[], Lazy[Any]] | None  # of an `ExactLaw`; None to go through all partitions


class OwnLaw(Protocol):
    """A family whose exact law needs none of its cells."""

    @property
    def fewest_errors(self) -> int: ...

    def routes(self, goal: Goal) -> Sequence[Route]:
        """Empty for a learner that it has no law for."""
