"""A report as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

import xarray as xr

from dscomb.studies.reports.story import Section, Story, each_dataset

_MOST_ROWS = 25


def _wrapped(sentence: str, width: int, bullet: str = "") -> str:
    wrapper = textwrap.TextWrapper(width, bullet, " " * len(bullet))
    wrapper.break_long_words = wrapper.break_on_hyphens = False  # models' names stay whole
    return wrapper.fill(sentence)


def _columns(rows: Sequence[Sequence[str]], align: str) -> str:
    """The last column may hold text of any width, so it is not padded."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    widths[-1] = 0
    padded = ([f"{cell:{align}{n}}" for cell, n in zip(row, widths, strict=True)] for row in rows)
    return "\n".join("  " + "  ".join(row) for row in padded)


def _section(section: Section, width: int) -> str:
    return "\n".join([section.title, *(_wrapped(s, width, "- ") for s in section.sentences)])


def _paragraphs(story: Story, width: int) -> Iterator[str]:
    yield _section(Section(f"{story.name}: {story.size}", story.notes), width)
    yield _wrapped(story.summary, width)
    answers = [(title, f"{value} ({kind})") for title, value, kind in story.answers]
    yield _columns([("Winner", story.winner), *answers], "<")
    yield _section(story.ties, width)
    rows, rest = story.table(_MOST_ROWS)
    words = [_wrapped(sentence, width, "  ") for sentence in rest]
    yield "\n".join([_columns([story.heads, *rows], ">"), *words])
    yield from (_section(section, width) for section in story.closing)


def report_text(result: xr.Dataset, *, width: int = 80) -> str:
    """The result of `dscomb.report` in plain words, as ``dscomb report`` prints it.

    Examples
    --------
    >>> import dscomb
    >>> errors = dscomb.ErrorMatrix.from_correct([[1, 1], [1, 0], [1, 0], [0, 0]], name="toy")
    >>> report_text(dscomb.report(errors)).splitlines()[0]
    'toy: 4 items, 2 models'
    """
    stories = map(Story, each_dataset(result))
    return "\n\n\n".join("\n\n".join(_paragraphs(story, width)) for story in stories)
