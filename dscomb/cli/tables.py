"""Numbers and tables as the terminal shows them."""

import decimal
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

NOTICEABLE = 1e-4


def figure(value: float, kind: str = "") -> str:
    """Four decimals, or two digits of a smaller number. An upper bound is rounded up."""
    rounding = decimal.ROUND_CEILING if kind == "upper bound" else decimal.ROUND_HALF_EVEN
    with decimal.localcontext(rounding=rounding):
        style = ".1e" if 0 < abs(value) < NOTICEABLE else "z.4f"
        return format(decimal.Decimal(f"{value:.12g}"), style)


def _groups(widths: Sequence[int], room: int) -> list[list[int]]:
    """Runs of the columns after the first that fit beside it."""
    groups: list[list[int]] = []
    used = room
    for index, width in enumerate(widths[1:], 1):
        used += width + 2
        if used > room:
            groups.append([])
            used = widths[0] + width + 2
        groups[-1].append(index)
    return groups


def print_table(
    console: Console, title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    """A table that is too wide goes on below, with its first column again."""
    lines = [heads, *rows]
    widths = [max(map(len, "\n".join(cells).split("\n"))) for cells in zip(*lines, strict=True)]
    console.print()
    console.print(title, style="bold")
    for number, group in enumerate(_groups(widths, console.width)):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index in (0, *group):
            table.add_column(heads[index], justify="right" if index else "left", overflow="fold")
        for row in lines[1:]:
            table.add_row(row[0], *(row[index] for index in group))
        if number:
            console.print()
        console.print(table)
