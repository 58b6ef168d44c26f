"""What the user decides about the cells and the items of any source."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from dscomb.data.cells import show
from dscomb.data.matrix import ErrorMatrix

Polarity = Literal["errors", "correct"]
Missing = Literal["wrong", "drop"]
Repeated = Literal["first", "last", "mean", "keep"]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Without a rule, a missing, repeated or fractional cell is refused."""

    missing: Missing | None = None
    repeated: Repeated | None = None
    threshold: float | None = None
    groups: str | None = None
    group_before: str | None = None
    stratify: str | None = None

    def with_scheme(self, errors: ErrorMatrix, column: Callable[[str], Any]) -> ErrorMatrix:
        """Attach groups or classes. `column` gives a named column's value for each object."""
        if self.group_before is not None:
            parts = [str(name).partition(self.group_before) for name in errors.objects]
            for name, *_ in [part for part in parts if not part[1]][:1]:
                raise ValueError(f"The id {show(name)} has no {self.group_before!r} in it.")
            return errors.with_groups([part[0] for part in parts])
        if self.groups is not None:
            return errors.with_groups(column(self.groups))
        return errors if self.stratify is None else errors.with_strata(column(self.stratify))
