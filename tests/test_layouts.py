"""Every layout in every format gives the matrix that it was made from."""

import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dscomb import read_table
from dscomb.readers.inputs import load_inputs

CORRECT = pd.DataFrame(
    np.random.default_rng(3).integers(0, 2, (7, 3)),
    pd.Index([f"q{i}" for i in range(7)], name="item"),
    ["small", "gpt-3.5", "modèle"],
)
LABELS = np.array([2, 0, 1, 2, 0, 1, 1])
PREDICTED = (1 - CORRECT).add(LABELS, axis=0) % 3


def melt(wide, *keys, value="pass1"):
    return wide.reset_index().melt(["item", *keys], var_name="model", value_name=value)


LAYOUTS = {
    "wide": (CORRECT.reset_index(), {"values": "correct"}),
    "long": (melt(CORRECT == 1).sample(frac=1, random_state=0), {"values": "correct"}),
    "scores": (melt(0.9 - CORRECT * 0.65, value="loss"), {"values": "errors", "threshold": 0.9}),
    "predictions": (PREDICTED.astype(float).assign(y=LABELS).reset_index(), {"label": "y"}),
    "long predictions": (
        melt(PREDICTED.astype(str).assign(y=LABELS * 1.0), "y", value="pred"),
        {"label": "y"},
    ),
    "transposed": (
        CORRECT.T.rename_axis("model").reset_index(),
        {"values": "correct", "transpose": True},
    ),
}
WRITERS = {
    ".csv": lambda table, file: table.to_csv(file, index=False),
    ".TSV": lambda table, file: table.to_csv(file, index=False, sep="\t"),
    ".xlsx": lambda table, file: table.to_excel(file, index=False, startrow=2, startcol=1),
    ".parquet": lambda table, file: table.to_parquet(file, index=False),
    ".jsonl": lambda table, file: table.to_json(file, orient="records", lines=True),
    ".npy": lambda table, file: np.save(file, table.iloc[:, 1:].to_numpy()),
}


def as_bytes(table, suffix):
    file = io.BytesIO()
    WRITERS[suffix](table, file)
    return file.getvalue()


def zipped(data, *names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return file.getvalue()


def compress(data, suffix, inner="t.csv"):
    if suffix == ".zip":
        return zipped(data, inner, "__MACOSX/._" + inner)
    if suffix in (".GZ", ".xz"):
        return gzip.compress(data, mtime=0) if suffix == ".GZ" else lzma.compress(data)
    file = pa.BufferOutputStream()
    with pa.CompressedOutputStream(file, {".zst": "zstd"}.get(suffix, suffix[1:])) as stream:
        stream.write(data)
    return file.getvalue().to_pybytes()


def assert_is_the_matrix(errors):
    found = pd.DataFrame(~errors.to_numpy(), errors.objects, errors.classifiers)
    assert found.shape == CORRECT.shape
    assert np.array_equal(found.loc[CORRECT.index, CORRECT.columns], CORRECT)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_format(tmp_path, layout):
    table, options = LAYOUTS[layout]
    assert_is_the_matrix(read_table(table, **options))
    for suffix in WRITERS.keys() - {".npy"}:
        (path := tmp_path / f"t{suffix}").write_bytes(as_bytes(table, suffix))
        assert_is_the_matrix(read_table(path, **options))


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_compression(tmp_path, suffix):
    data = as_bytes(CORRECT.reset_index(), suffix)
    for packing in (".GZ", ".bz2", ".zst", ".lz4", ".xz", ".zip"):
        path = tmp_path / f"v1.5{'' if packing == '.zip' else suffix}{packing}"
        path.write_bytes(compress(data, packing, "t" + suffix))
        errors = read_table(path, "correct")
        assert (errors.name, (~errors.to_numpy()).tolist()) == ("v1.5", CORRECT.values.tolist())


@settings(max_examples=120)
@given(
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([(",", "."), (";", ","), ("\t", ",")]),
    st.sampled_from(["", "Results\n", "Results{0}{0}\n\n", "Run{0}of{0}May\n{0}{0}\n"]),
    st.sampled_from(["{}", " {} ", "{}\xa0"]),
    st.sampled_from(["\n", "\r\n", "\r\n\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.booleans(),
)
def test_every_layout_as_people_save_it(
    tmp_path, layout, marks, title, padding, newline, encoding, has_index
):
    (table, options), (separator, decimal) = LAYOUTS[layout], marks
    lines = table.to_csv(sep=separator, decimal=decimal, index=has_index).splitlines()
    lines = [separator.join(map(padding.format, line.split(separator))) for line in lines]
    (tmp_path / "t.csv").write_bytes(
        (title.format(separator) + newline.join(lines)).encode(encoding)
    )
    assert_is_the_matrix(read_table(tmp_path / "t.csv", **options))


SAMPLES = {
    suffix: as_bytes(LAYOUTS["long"][0], suffix) for suffix in (".parquet", ".jsonl", ".csv")
}
SAMPLES |= {suffix: as_bytes(CORRECT.reset_index(), suffix) for suffix in (".npy", ".xlsx")}
SAMPLES |= {f".csv{end}": compress(SAMPLES[".csv"], end) for end in (".xz", ".zip", ".GZ")}


@settings(max_examples=400)
@given(st.sampled_from(list(SAMPLES)), st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_gives_a_matrix_or_a_message(tmp_path, suffix, share, n_lost, noise):
    data, path = SAMPLES[suffix], tmp_path / f"t{suffix}"
    cut = int(share * len(data))
    path.write_bytes(data[:cut] + noise + data[cut + (n_lost or len(noise)) :])
    try:
        outcome = read_table(path, "correct", missing="wrong", repeated="mean").to_numpy().ndim == 2
    except ValueError as error:
        outcome = str(path) in str(error)
    assert outcome


def test_json_lines_with_other_fields(tmp_path):
    rows = LAYOUTS["long"][0].rename(columns={"item": "example_id"}).to_dict("records")
    for n, row in enumerate(rows):
        row |= {"benchmark_id": "b", "pass1": [int, float, bool, str][n % 4](row["pass1"])}
        row |= {"doc": [{"a": n}, [n, "x"], None][n % 3], f"extra{n}": "cut \ud83d"}
    (path := tmp_path / "t.ndjson").write_text("\n\n".join(map(json.dumps, rows)), "utf-16")
    assert_is_the_matrix(errors := read_table(path, "correct"))
    assert errors.objects.name == "example_id"
    path.write_text('{"id": 1, "a": 1, "meta": {}}\n{"id": 2, "a": [1]}\n')
    with pytest.raises(ValueError, match=r"row 2, column 'a' is '\(a nested value"):
        read_table(path, "correct", missing="wrong")
    path.write_text('{"a": 1}\n\n[1]\n')
    with pytest.raises(ValueError, match="Line 3 is not one whole JSON object"):
        read_table(path, "correct")


def test_indexes_of_pandas(tmp_path):
    long = melt(CORRECT).assign(tokens=[[1, 2]] * CORRECT.size).set_index(["model", "item"])
    long.to_parquet(tmp_path / "long.parquet")
    CORRECT.set_axis(pd.RangeIndex(5, 19, 2, name="key")).to_parquet(tmp_path / "run.parquet")
    for source in (long, tmp_path / "long.parquet", CORRECT, CORRECT.astype("boolean")):
        assert_is_the_matrix(read_table(source, "correct"))
    assert read_table(tmp_path / "run.parquet", "correct").objects.tolist() == [*range(5, 19, 2)]


def test_arrays(tmp_path):
    path, cells = tmp_path / "t.npy", CORRECT.to_numpy()
    for array in (
        cells == 1,
        cells.astype(">i4"),
        np.asfortranarray(cells, "f2"),
        cells.astype(str),
    ):
        np.save(path, array)
        assert np.array_equal(read_table(path, "errors").to_numpy(), cells)
    np.save(path, np.float32([0.7, 0.6]))
    assert read_table(path, "errors", threshold=0.7).to_numpy().tolist() == [[True], [False]]
    np.save(path, PREDICTED.assign(y=LABELS).to_numpy())
    assert np.array_equal(~read_table(path, label="4").to_numpy(), cells)
    for array, message in [(cells.astype(object), "Python objects"), (cells[None], "shape")]:
        np.save(path, array)
        with pytest.raises(ValueError, match=message):
            read_table(path, "errors")


def test_sheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        (1 - CORRECT).to_excel(book, sheet_name="old")
        CORRECT.to_excel(book, sheet_name="new", startrow=3)
        book.sheets["new"]["A1"] = "Results, May"
        book.sheets["new"].insert_rows(7)
    assert_is_the_matrix(read_table(path, "correct", sheet="new"))
    with pytest.raises(ValueError, match=r"'old', 'new' are all filled.*--sheet"):
        read_table(path, "correct")
    with pytest.raises(ValueError, match=r"No sheet is named 'New'.*'empty', 'old', 'new'"):
        read_table(path, "correct", sheet="New")


def test_an_archive_holds_one_table(tmp_path):
    (tmp_path / "t.zip").write_bytes(zipped(SAMPLES[".csv"], "a.csv", "b.csv"))
    with pytest.raises(ValueError, match=r"one file, but this has 'a\.csv', 'b\.csv'"):
        read_table(tmp_path / "t.zip", "correct")


@pytest.fixture
def folder(tmp_path):
    """A table for each model, each in its own format and order."""
    (runs := tmp_path / "runs").mkdir()
    for seed, (model, suffix) in enumerate(zip(CORRECT, [".csv", ".jsonl", ".xlsx"], strict=True)):
        table = CORRECT[model].rename("correct").reset_index().sample(frac=1, random_state=seed)
        (runs / f"{model}{suffix}").write_bytes(as_bytes(table, suffix))
    return runs


def test_a_table_for_each_model(folder):
    [(name, errors)] = load_inputs(sorted(map(str, folder.iterdir())), "correct").items()
    assert name == "runs"
    assert_is_the_matrix(errors)
    (folder / "README.md").write_text("About")
    assert_is_the_matrix(errors := read_table(folder, "correct"))
    assert (errors.name, errors.notes[-1]) == ("runs", "Skipped the files 'README.md'.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("correct\n1\n0\n", r"new\.csv.*never by the order of rows"),
        (",correct\n0,1\n1,0\n", r"new\.csv.*never joined by the order of rows"),
        ("item,correct\nq0,1\n", "item 'q[1-6]' and model 'new' is missing"),
        ("item,error\nq0,1\n", "'correct', 'error', which may be different measures"),
        ("item,a,b\nq0,1,1\n", "Any of 'a', 'b' may hold the score.*--score"),
        ("item,task,correct\nq0,t,1\n", "only one has a column for 'task'"),
    ],
)
def test_tables_that_cannot_be_joined(folder, text, message):
    (folder / "new.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_table(folder, "correct")


def test_files_of_one_name_go_by_their_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for model, rows in [("a", "1;cat;cat\n2;dog;cat"), ("b", "2;dog;Dog\n1;cat;dog")]:
        (tmp_path / model).mkdir()
        (tmp_path / model / "p.csv").write_text(f"id;y;prediction\n{rows}")
    [errors] = load_inputs(["a/p.csv", "b/p.csv"], label="y").values()
    assert errors.classifiers.tolist() == ["a/p.csv", "b/p.csv"]
    assert errors.to_numpy().tolist() == [[False, True], [True, False]]
