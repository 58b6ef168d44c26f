"""What a table leaves open is refused, and an option settles it."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_joining import ITEMS, MODELS, naive_join

from dscomb import open_zarr, read_table
from dscomb.cli.commands import main
from dscomb.readers import batches
from dscomb.readers.inputs import load_inputs

WIDE = "item,a,b\nx-1,1,0\nx-2,0,0\ny-1,1,1\n"
LONG = "item,model,score\nx-1,a,1\nx-1,b,0\nx-2,a,0\nx-2,b,0\ny-1,a,1\ny-1,b,1\n"
CELLS = [[1, 0], [0, 0], [1, 1]]
BENCHMARKS = "benchmark_id,example_id,model,pass1\nA,1,a,1\nA,2,a,0\nB,1,a,0\n"
METRICS = "id,model,metric,value\n1,a,acc,1\n1,a,f1,0.4\n2,a,acc,0\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read_text(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return read_table("t.csv", **({} if "label" in options else {"values": "errors"}) | options)

    return read_text


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(ITEMS), max_size=2),
    st.lists(st.sampled_from([0, 1, 0, 1, 0, 1, 0.25, 0.5, None]), min_size=10, max_size=10),
    st.sampled_from(["wide", "long", "transposed"]),
    st.fixed_dictionaries(
        {
            "values": st.sampled_from(["correct", "errors"]),
            "missing": st.sampled_from(["wrong", "drop", None]),
            "repeated": st.sampled_from(["first", "last", "mean", "keep", None]),
            "threshold": st.sampled_from([0.5, None]),
        }
    ),
)
def test_the_rules_are_the_same_in_every_layout(read, repeats, scores, layout, options):
    items = pd.Index(ITEMS + repeats, name="item")
    pairs = [(item, model) for item in items for model in MODELS]
    entries = [(*pair, score) for pair, score in zip(pairs, scores, strict=False)]
    wide = pd.DataFrame(np.array(scores, float).reshape(-1, 2)[: len(items)], items, MODELS)
    long = pd.DataFrame(entries, columns=["item", "model", "score"])
    table = {"wide": wide, "long": long, "transposed": wide.T.rename_axis("model")}[layout]
    try:
        with mock.patch.object(batches, "_block_bytes", return_value=12):
            errors = read(table.to_csv(), transpose=layout == "transposed", **options)
        found = list(zip(errors.objects, errors.to_numpy().tolist(), strict=True))
    except ValueError:
        found = None
    assert found == naive_join(entries, **options)


@pytest.mark.parametrize(
    ("text", "message", "options", "cells"),
    [
        (
            WIDE.replace("0,0", "0,NA"),
            "'x-2', column 'b' is missing.*--missing",
            {"missing": "drop"},
            [[1, 0], [1, 1]],
        ),
        (
            WIDE.replace("0,0", "0,0.4"),
            "'x-2', column 'b' is 0.4.*--threshold",
            {"threshold": 0.5},
            CELLS,
        ),
        (WIDE + "x-2,1,1", "item 'x-2' and model 'a'.*--repeated", {"repeated": "first"}, CELLS),
        ("id,a,a\n1,0,1\n2,1,1", "'a' is repeated.*--repeated", {"repeated": "last"}, [[1], [1]]),
        (WIDE + "Total,2,1\nMean,0.7,0.3", "row 'Total'.*--totals", {"totals": "drop"}, CELLS),
        (WIDE + "sum,1,1", "row 'sum'.*--totals keep", {"totals": "keep"}, [*CELLS, [1, 1]]),
        ("id,a,Mean\n1,1,1\n2,0,0", "column 'Mean'.*--totals", {"totals": "drop"}, [[1], [0]]),
        (LONG + "Total,,3", "item 'Total'", {"totals": "drop"}, CELLS),
        (LONG + "x-1,Average,0.5", "model 'Average'", {"totals": "drop"}, CELLS),
        ("model,p,q,r\na,1,0,1\nb,0,0,1", "'model' seems.*--transpose", {"transpose": True}, CELLS),
        (WIDE.replace("item", "Model"), "--item Model", {"item": "Model"}, CELLS),
        (LONG.replace("score", "ok"), "'item', 'model', 'ok'.*--score", {"score": "ok"}, CELLS),
        (LONG.replace("model", "arch"), "'arch', 'score'.*--model", {"model": "arch"}, CELLS),
        (LONG.replace("item", "key"), "'key', 'model', 'score'.*--item", {"item": "key"}, CELLS),
        ("id,model,acc,f1\n1,a,1,0", "Any of 'acc', 'f1'.*--score", {"score": "f1"}, [[0]]),
        (METRICS, "several metrics: 'acc', 'f1'.*--metric acc", {"metric": "acc"}, [[1], [0]]),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, text, message, options, cells):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert read(text, **options).to_numpy().tolist() == cells


def test_a_threshold_takes_no_row_or_column_for_another(read):
    for text, message in [("0.3,0.7\n0.9,0.1", "--header"), ("a,b\n90,80\n70,85\n75,1", "--item")]:
        with pytest.raises(ValueError, match=message):
            read(text, threshold=0.5)
    assert read("0.3,0.7\n0.9,0.1", threshold=0.5, header=False).shape == (2, 2)
    errors = read("nr,model,image\n1,0.3,0.9\n2,0.6,0.1\n3,0.7,0.2", threshold=0.5)
    assert (errors.objects.name, errors.classifiers.tolist()) == ("nr", ["model", "image"])


def test_a_classifier_may_be_named_model(read):
    assert read(WIDE.replace(",b", ",model")).to_numpy().tolist() == CELLS


def test_benchmarks_are_told_apart(read):
    pooled = read(BENCHMARKS, groups="benchmark_id")
    assert pooled.objects.tolist() == ["A/1", "A/2", "B/1"]
    assert pooled.scheme.labels.tolist() == ["A", "A", "B"]
    assert "Pooled the items of 2 benchmarks" in pooled.notes[-1]
    assert read(BENCHMARKS, tasks=["A"]).objects.tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"No row has the task 'C'\. They have 'A', 'B'"):
        read(BENCHMARKS, tasks=["C"])


def test_predictions_with_gaps(read):
    wide = "id,y,a,b\n1,1,1.0,NA\n2,2,1,2\n3,,1,1\n4,1,1,2"
    long = "id,y,model,pred\n1,1,a,1\n2,2,a,1\n2,2.0,b,2\n3,,a,1\n3,,b,1\n4,1,a,1\n4,,b,2"
    for text in (wide, long):
        with pytest.raises(ValueError, match="label of object 3 is missing"):
            read(text, label="y", missing="wrong")
        errors = read(text, label="y", missing="drop", stratify="y")
        assert errors.to_numpy().tolist() == [[1, 0], [0, 1]]
        assert (errors.scheme.kind, errors.scheme.labels.tolist()) == ("strata", [2, 1])
        assert "Dropped 2 items with 3 missing cells." in errors.notes
    with pytest.raises(ValueError, match="Item 4 has both"):
        read(long.replace("4,,b", "4,2,b"), label="y")
    with pytest.raises(ValueError, match="'b' holds none of the true classes"):
        read("id,y,model,pred\n1,cat,a,cat\n1,cat,b,Katze", label="y")


@pytest.mark.parametrize("block_bytes", [1, 2**20])
def test_predictions_that_match_no_label_are_counted(read, block_bytes):
    wide = "id,y,a,b\n1,cat,cat,owl\n2,cat,Cat,cat.\n3,owl,dog,owl"
    long = (
        "id,y,model,pred\n1,cat,a,cat\n1,cat,b,owl\n2,cat,a,Cat\n2,cat,b,cat.\n"
        "3,owl,a,dog\n3,owl,b,owl"
    )
    note = "Counted 2 predictions as wrong for matching no item's label, such as 'cat.'."
    with mock.patch.object(batches, "_block_bytes", return_value=block_bytes):
        for text in (wide, long):
            errors = read(text, label="y")
            assert errors.to_numpy().tolist() == [[0, 1], [0, 1], [1, 0]]
            assert note in errors.notes
            clean = read(text.replace("cat.", "cat").replace("dog", "cat"), label="y")
            assert not any("no item's label" in each for each in clean.notes)


def test_groups(read):
    topics = "topic,item,a,b\nx,x-1,1,0\nx,x-2,0,0\ny,y-1,1,1\n"
    for errors in (
        read(topics, groups="topic"),
        read(topics + "y,y-1,0,0", groups="topic", repeated="first"),
        read(WIDE, group_before="-"),
        read(LONG, group_before="-"),
    ):
        assert errors.to_numpy().tolist() == CELLS
        assert (errors.scheme.kind, errors.scheme.labels.tolist()) == ("groups", ["x", "x", "y"])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (WIDE, {"sheet": "a"}, r"\(--sheet a\) does not apply"),
        (WIDE, {"tasks": ["a"]}, r"\(--tasks a\) does not apply to a wide table"),
        (LONG, {"metric": "acc"}, "--metric acc.*--score"),
        (WIDE, {"label": "a", "threshold": 0.5}, "--threshold 0.5.*predictions"),
        (WIDE, {"transpose": True, "groups": "a"}, "--groups a.*transposed"),
        (WIDE, {"totals": "skip"}, "`totals` must be one of"),
        (WIDE, {"item": 0}, "`item` must be a name"),
        (WIDE, {"groups": "topic"}, "No columns are named 'topic'"),
        (LONG.replace("x-2,a", ",a"), {}, "Row 3 of the data names no item"),
        (LONG.replace("a,0", "a,oops"), {"missing": "wrong"}, "'x-2' and model 'a' is 'oops'"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_rules_for_features(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("id,site,total,y\np,u,1,0\nq,u,NA,0\nr,v,3,1\nr,v,0,1\ns,w,4,1\n")
    options = {"label": "y", "family": "stumps", "groups": "site", "missing": "drop"}
    [errors] = load_inputs([path], **options, repeated="first").values()
    assert (errors.objects.tolist(), errors.scheme.labels.tolist()) == (list("prs"), list("uvw"))
    assert errors.classifiers[~errors.to_numpy().any(axis=0)].tolist() == ["total > 1"]
    for repeated, message in [(None, "'r' is repeated"), ("mean", "does not apply")]:
        with pytest.raises(ValueError, match=message):
            load_inputs([path], **options, repeated=repeated)


def test_each_input_takes_its_own_options(read, tmp_path):
    read(LONG.replace("model", "arch"), model="arch")
    main(
        [
            "convert",
            "t.csv",
            "s.zarr",
            "--values",
            "errors",
            "--model",
            "arch",
            "--threshold",
            "1/2",
        ]
    )
    assert open_zarr("s.zarr").to_numpy().tolist() == CELLS
    (log := tmp_path / "agent" / "results" / "results.json").parent.mkdir(parents=True)
    log.write_text('{"resolved": ["x-1"]}')
    (tmp_path / "ids.txt").write_text("x-1\nx-2\ny-1\n")
    options = {"values": "errors", "model": "arch", "items": "ids.txt", "group_before": "-"}
    matrices = load_inputs(["agent", "s.zarr", "t.csv"], **options).values()
    assert [errors.shape for errors in matrices] == [(3, 1), (3, 2), (3, 2)]
    assert all(errors.scheme.labels.tolist() == ["x", "x", "y"] for errors in matrices)
    with pytest.raises(ValueError, match="does not apply to logs"):
        read_table("agent", "errors")
    log.write_text('{"resolved_ids": ["x-1"], "unresolved_ids": ["x-2"], "total_instances": 2}')
    assert read_table("agent").shape == read_table("agent", "correct").shape == (2, 1)
    assert load_inputs(["s.zarr"], "correct")["t"].to_numpy().tolist() == CELLS
    for line, message in [
        ("s.zarr new.zarr --threshold 0.5", "does not apply to a store"),
        ("agent new.zarr --items 3 --values errors", "does not apply to logs"),
        ("t.csv new.zarr --values errors --items 3", "does not apply to a table"),
        ("absent.zarr new.zarr", "no file at absent.zarr"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(["convert", *line.split()])
    with pytest.raises(ValueError, match=r"does not apply to the store s\.zarr"):
        load_inputs(["s.zarr", "t.csv"], "errors", groups="item")


def test_columns_that_are_no_models_are_pointed_out(tmp_path):
    table = pd.DataFrame({"a": [1, 0, 1], "b": [0, 0, 1]})
    with pytest.raises(ValueError, match=r"'y_true' seems to hold true classes.*--label y_true"):
        read_table(table.assign(y_true=[1, 0, 0]), "correct")
    assert read_table(table.assign(label=[1, 0, 0]), "correct", stratify="label").shape == (3, 2)
    with pytest.raises(ValueError, match="--groups topic"):
        read_table(table.assign(topic=["x", "x", "y"]), "correct")
    table.to_json(path := tmp_path / "t.json", orient="records")
    with pytest.raises(ValueError, match="Line 1 is not one whole JSON object"):
        read_table(path, "correct")
    table.to_json(path, orient="records", lines=True)
    assert read_table(path, "correct").shape == (3, 2)
