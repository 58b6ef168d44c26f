"""Text for users: names that are safe to show and to tell apart, and counts."""

from collections import Counter
from collections.abc import Iterable

_JOINERS = "\u200c\u200d"  # not printable by themselves, but part of emoji and of Persian words


def spelled_out(text: str) -> str:
    """With its control and other invisible characters as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
