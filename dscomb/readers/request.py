"""What the user says about a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from dscomb.data.cells import show
from dscomb.readers.rules import Polarity, Rules, check_choice, option

Totals = Literal["drop", "keep"]

ASK_POLARITY = (
    "Say what the cells hold, in one way: values='correct' (--values correct) if 1 is a right "
    "answer, values='errors' (--values errors) if 1 is a mistake, or label='COLUMN' "
    "(--label COLUMN) if they are predictions."
)
_NAMES = ("label", "item", "model", "score", "sheet", "metric", "filter")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `read_table`."""

    values: Polarity | None = None
    label: str | None = None
    header: bool | None = None
    sheet: str | None = None
    item: str | None = None
    model: str | None = None
    score: str | None = None
    transpose: bool = False
    totals: Totals | None = None
    metric: str | None = None
    filter: str | None = None
    tasks: Sequence[str] | None = None
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        is_polarity = self.values in ("errors", "correct", None)
        if not is_polarity or (self.values is None) == (self.label is None):
            raise ValueError(ASK_POLARITY)
        check_choice("totals", self.totals, Totals)
        for name in _NAMES:
            if not isinstance(text := getattr(self, name), str | None):
                raise ValueError(f"`{name}` must be a name, as text, not {show(text)}.")
        if self.label is not None and self.rules.repeated != "mean":
            self.refuse("threshold", to="predictions, which are right or wrong")
        if self.transpose:
            self.refuse("label", "groups", "stratify", "item", "score", to="a transposed table")

    @property
    def columns(self) -> list[str]:
        """The columns that are named."""
        named = self.label, self.item, self.model, self.score, self.rules.column
        return [name for name in named if name is not None]

    def refuse(self, *names: str, to: str) -> None:
        """Refuse these options, if they are given."""
        given = vars(self) | vars(self.rules)
        for name in names:
            if given[name] is not None and (name, given[name]) != ("transpose", False):
                raise ValueError(f"{option(name, given[name])} does not apply to {to}.")
