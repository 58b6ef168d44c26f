from statistics import mean

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dscomb.readers.joining import Records, join_records
from dscomb.readers.rules import Rules

ITEMS, MODELS = ["q1", "q2", "q3"], ["a", "b"]


def join(entries, values="correct", columns=None, **rules):
    items, models, scores = zip(*entries, strict=True)
    records = Records(
        pd.Categorical(items, ITEMS),
        pd.Categorical(models, MODELS),
        np.array(scores, float),
        "id",
        columns or {},
    )
    return join_records(records, values, Rules(**rules), "toy")


def naive_join(entries, values, missing, repeated, threshold):
    """The ids and the errors of the rows, or None for a refusal."""
    rows = []
    for item in ITEMS:
        cells = [[s for i, m, s in entries if (i, m) == (item, model)] for model in MODELS]
        height = max(1, *map(len, cells))
        if height > 1 and repeated is None:
            return None
        if repeated in ("first", "last"):
            cells, height = [c[:1] if repeated == "first" else c[-1:] for c in cells], 1
        if repeated == "mean":
            cells, height = [[mean(c)] if c and None not in c else [] for c in cells], 1
        rows += [(item, [c[k] if k < len(c) else None for c in cells]) for k in range(height)]
    scores = {score for _, row in rows for score in row}
    if (None in scores and not missing) or (scores - {0, 1, None} and not threshold):
        return None
    return [
        (item, [s is None or (s >= (threshold or 1)) == (values == "errors") for s in row])
        for item, row in rows
        if missing != "drop" or None not in row
    ] or None


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(*map(st.sampled_from, [ITEMS, MODELS, [0, 1, 0, 1, 0.25, 0.5, None]])), min_size=1
    ),
    st.sampled_from(["correct", "errors"]),
    st.sampled_from(["wrong", "drop", None]),
    st.sampled_from(["first", "last", "mean", "keep", None]),
    st.sampled_from([0.5, None]),
)
def test_joining_follows_the_rules(entries, values, missing, repeated, threshold):
    rules = {"missing": missing, "repeated": repeated, "threshold": threshold}
    try:
        errors = join(entries, values, **rules)
        found = list(zip(errors.objects, errors.to_numpy().tolist(), strict=True))
    except ValueError:
        found = None
    assert found == naive_join(entries, values, **rules)


FULL = [(item, model, 1) for item in ITEMS for model in MODELS]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (FULL[:-1], "item 'q3' and model 'b' is missing.*--missing wrong.*--missing drop"),
        ([*FULL, ("q2", "a", 0)], "item 'q2' and model 'a' is repeated.*--repeated"),
        ([*FULL[1:], ("q1", "a", 0.4)], "item 'q1' and model 'a' is 0.4.*--threshold"),
    ],
)
def test_a_refusal_names_the_cell_and_the_option(entries, message):
    with pytest.raises(ValueError, match=message):
        join(entries)


def test_notes_count_the_cells():
    entries = [*FULL[:-2], ("q1", "a", 0), ("q1", "b", 0)]
    assert join(entries, missing="drop", repeated="mean", threshold=0.5).notes == (
        "Took the mean value of 2 repeated cells.",
        "Dropped 1 item with 2 missing cells.",
        "Counted scores of 0.5 or more as correct, which settled 2 cells other than 0 and 1.",
    )


def test_groups():
    twice = join(FULL * 2, repeated="keep")
    assert twice.scheme.labels.tolist() == ["q1", "q1", "q2", "q2", "q3", "q3"]
    assert join(FULL, repeated="keep").scheme is None
    topics = {"topic": ["x", None, "y", "y", "x", "x"]}
    assert join(FULL, columns=topics, groups="topic").scheme.labels.tolist() == list("xyx")
    with pytest.raises(ValueError, match="'q3' has both 'x' and 'y'"):
        join(FULL, columns={"topic": list("xxyyxy")}, stratify="topic")
    with pytest.raises(ValueError, match=r"no 'task'.*'topic'"):
        join(FULL, columns=topics, groups="task")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"missing": "skip"}, "'wrong', 'drop', not 'skip'"),
        ({"repeated": True}, "`repeated` must be one of"),
        ({"threshold": "0.5"}, "`threshold` must be a finite"),
        ({"group_before": ""}, "`group_before` must be a text"),
        ({"groups": "a", "stratify": "b"}, "--groups a.*--stratify b.*exclude each other"),
        ({"repeated": "keep", "stratify": "b"}, "exclude each other"),
    ],
)
def test_bad_rules(rules, message):
    with pytest.raises(ValueError, match=message):
        Rules(**rules)
