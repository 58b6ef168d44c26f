"""Text for users: names that are safe to show and to tell apart, and counts."""

import math
from collections import Counter
from collections.abc import Iterable

_JOINERS = "\u200c\u200d"  # not printable by themselves, but part of emoji and of Persian words
_UNITS = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def spelled_out(text: str) -> str:
    """With its control and other invisible characters as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def power_of_ten(digits: float) -> str:
    """The number with this decimal logarithm, which may be too large for a float."""
    mantissa, carry = f"{10 ** (digits % 1):.1e}".split("e")
    return f"{mantissa}e{int(digits) + int(carry)}"


def amount(count: float, style: str = ",") -> str:
    """A whole number in full, or with two digits if it is huge."""
    if count == math.inf:
        return "over 1e308"
    return format(int(count), style) if count < 10**15 else power_of_ten(math.log10(count))


def duration(seconds: float) -> str:
    for unit, length in _UNITS.items():
        if seconds >= 2 * length:
            return f"{amount(round(float(f'{seconds / length:.2g}')))} {unit}"
    return f"{seconds:.2g} seconds"


def numbered(names: Iterable[str]) -> list[str]:
    """A name that is taken gets " #2", " #3" and so on."""
    uses = Counter[str]()
    for name in names:
        free = name
        while free in uses:
            uses[name] += 1
            free = f"{name} #{uses[name]}"
        uses[free] = 1
    return list(uses)
