"""What the user decides about the cells and the items of any source."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from dscomb.data.cells import check_threshold, show
from dscomb.data.matrix import ErrorMatrix

Polarity = Literal["errors", "correct"]
Missing = Literal["wrong", "drop"]
Repeated = Literal["first", "last", "mean", "keep"]


def option(name: str, value: Any) -> str:
    """An option as Python spells it, and as the command line does."""
    flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
    words = [] if isinstance(value, bool) else value if isinstance(value, list) else [value]
    return f"{name}={value!r} ({' '.join([flag, *map(str, words)])})"


def check_choice(name: str, value: Any, choices: Any) -> None:
    if value is not None and not (isinstance(value, str) and value in get_args(choices)):
        allowed = ", ".join(map(repr, get_args(choices)))
        raise ValueError(f"`{name}` must be one of {allowed}, not {show(value)}.")


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Without a rule, a missing, repeated or fractional cell is refused."""

    missing: Missing | None = None
    repeated: Repeated | None = None
    threshold: float | None = None
    groups: str | None = None
    group_before: str | None = None
    stratify: str | None = None

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, Missing)
        check_choice("repeated", self.repeated, Repeated)
        if self.threshold is not None:
            object.__setattr__(self, "threshold", check_threshold(self.threshold))
        schemes = []
        for name in ("groups", "group_before", "stratify"):
            if (text := getattr(self, name)) is not None:
                if not isinstance(text, str) or not text:
                    raise ValueError(f"`{name}` must be a text, not {show(text)}.")
                schemes.append(option(name, text))
        if self.repeated == "keep" and self.stratify is not None:
            schemes.append(f"{option('repeated', 'keep')}, which groups the repeats of an item,")
        if len(schemes) > 1:
            raise ValueError(f"{' and '.join(schemes)} exclude each other. Give one of them.")

    @property
    def column(self) -> str | None:
        """The column that holds groups or classes."""
        return self.groups or self.stratify

    def with_scheme(self, errors: ErrorMatrix, column: Callable[[str], Any]) -> ErrorMatrix:
        """Attach groups or classes. `column` gives a named column's value for each object."""
        if self.group_before is not None:
            parts = [str(name).partition(self.group_before) for name in errors.objects]
            for name, *_ in [part for part in parts if not part[1]][:1]:
                raise ValueError(f"The id {show(name)} has no {self.group_before!r} in it.")
            return errors.with_groups([part[0] for part in parts])
        if self.groups is not None:
            return errors.with_groups(column(self.groups))
        if self.repeated == "keep" and errors.objects.has_duplicates:
            return errors.with_groups(errors.objects)
        return errors if self.stratify is None else errors.with_strata(column(self.stratify))
