import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dscomb import read_table
from dscomb.readers.inputs import load_inputs

CLEAN = "item,a,b,c\nq1,1,0,1\nq2,0,0,1\nq3,1,1,0\nq4,0,1,1\n"
CELLS = [[1, 0, 1], [0, 0, 1], [1, 1, 0], [0, 1, 1]]
BARE = "1,0,1\n0,0,1\n1,1,0\n0,1,1\n"


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@st.composite
def saved_tables(draw):
    """A table's cells and names, and its bytes as somebody might have saved it."""
    L, D = draw(st.integers(4, 60)), draw(st.integers(3, 6))
    cells = np.random.default_rng(draw(st.integers(0, 999))).integers(0, 2, (L, D))
    separator = draw(st.sampled_from(",;\t|"))
    spellings = [("0", "1"), ("FALSE", "True"), ("no", "YES"), ("0.0", "1.0"), (" 0", "1 ")]
    spelling = draw(st.sampled_from([*spellings, ('"0,0"', '"1,00"')]))
    names = draw(st.sampled_from([None, "model {}", "{}", "modèle-{}", "модель{}"]))
    names = names and [names.format(j) for j in range(D)]
    rows = [[spelling[cell] for cell in row] for row in cells]
    if ids := draw(st.sampled_from([None, "{}", "q{}"])):
        rows = [[ids.format(i), *row] for i, row in enumerate(rows)]
    if names:
        rows.insert(0, [draw(st.sampled_from(["", "ID", "item", "problem"]))] * bool(ids) + names)
    ending = separator * draw(st.booleans())
    lines = [separator.join(row) + ending for row in rows]
    padding = separator * (len(rows[0]) - 1)
    for blank in draw(st.lists(st.sampled_from(["", " ", padding]), max_size=3)):
        lines.insert(draw(st.integers(0, len(lines))), blank)
    lines = draw(st.sampled_from([[], ["Results of May"], ["Results" + padding, ""]])) + lines
    text = draw(st.sampled_from(["\n", "\r\n", "\r"])).join(lines) + draw(
        st.sampled_from(["", "\n"])
    )
    code_page = "cp1251" if "м" in text else "cp1252"
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", code_page]))
    return cells, None if encoding == code_page else names, text.encode(encoding)


@settings(max_examples=500)
@given(saved_tables())
def test_tables_as_people_save_them(save, table):
    cells, names, content = table
    errors = read_table(save(content), "errors")
    assert np.array_equal(errors.to_numpy(), cells)
    assert names is None or errors.classifiers.tolist() == names


@settings(max_examples=500)
@given(
    st.one_of(st.binary(max_size=60), st.text('01,;\t\n\r" .ay-é', max_size=60)),
    st.integers(0, 2 * len(CLEAN)),
    st.sampled_from([("errors", None, None), (None, "a", None), (None, "a", "stumps")]),
)
def test_any_bytes_give_a_matrix_or_a_message(save, noise, position, options):
    noise = noise.encode() if isinstance(noise, str) else noise
    clean = CLEAN.encode() if position <= len(CLEAN) else b""
    path = save(clean[:position] + noise + clean[position:])
    try:
        [errors] = load_inputs([path], *options, None).values()
        outcome = errors.to_numpy().shape == errors.shape
    except ValueError as error:
        outcome = str(path) in str(error)
    assert outcome


def test_names_ids_and_polarity(save):
    errors = read_table(save(gzip.compress(CLEAN.encode()), "run.1.csv.gz"), "correct")
    assert np.array_equal(~errors.to_numpy(), CELLS)
    assert (errors.name, errors.objects.name, errors.objects[0]) == ("run.1", "item", "q1")
    for options in ({}, {"values": "right"}, {"values": "errors", "label": "a"}):
        with pytest.raises(ValueError, match="--values"):
            read_table(save(CLEAN), **options)


@pytest.mark.parametrize("index", [None, pd.Index(list("pqrs"), name="problem"), [7, 5, 9, 8]])
@pytest.mark.parametrize("dtype", [bool, "int8", float, "category", str])
def test_parquet(tmp_path, index, dtype):
    table = pd.DataFrame(CELLS, index, list("abc")).astype(dtype)
    table.to_parquet(tmp_path / "t.parquet")
    errors = read_table(tmp_path / "t.parquet", "errors")
    assert np.array_equal(errors.to_numpy(), CELLS)
    assert index is None or errors.objects.tolist() == list(index)


@pytest.mark.parametrize(
    "text",
    [
        "id,a,y,b\n1,1,1.0,2\n2,0,2,2\n3,0,0,0\n",
        "Run 3\n\nA;Y;B\nCat;cat;dog\nNone;dog;dog\nNA;NA; NA\n",
        "file,a,b,y\nu.png,1,2,1\nv.png,0,2,2\nw.png,0,0,0\n",
    ],
)
def test_predictions(save, text):
    assert read_table(save(text), label="y").to_numpy().tolist() == [[0, 1], [1, 0], [0, 0]]


def test_columns_that_are_no_classifiers(save):
    noted = "item,a,Notes,b\nx|1,1,,0\nx|2,0,rerun,0\n"
    assert read_table(save(noted), "errors").to_numpy().tolist() == [[1, 0], [0, 0]]
    with pytest.raises(ValueError, match="'topic' holds none of the true classes"):
        read_table(save("y,a,topic\ncat,cat,pets\ndog,cat,pets\n"), label="y")


def test_features_with_decimal_commas(save):
    path = save("id;x;n;y\n5;10,5;30;b\n9;9,25;10;a\n2;11;20;b\n")
    [errors] = load_inputs([path], None, "y", "stumps", None).values()
    assert errors.classifiers[~errors.to_numpy().any(axis=0)].tolist() == ["x > 9.25", "n > 10.0"]
    with pytest.raises(ValueError, match="'1,250'"):  # one and a quarter, or over a thousand?
        load_inputs([save("x;y\n999;a\n1,250;b\n")], None, "y", "stumps", None)


def test_an_ambiguous_first_row_takes_an_option(save):
    path = save("0,1\n1,1\n0,0\n")
    with pytest.raises(ValueError, match="--header"):
        read_table(path, "errors")
    assert [read_table(path, "errors", header=h).shape[0] for h in (True, False)] == [2, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("q3,1,1", "q3,1,0.4"), "row 'q3', column 'b' is 0.4"),
        (CLEAN.replace("q3,1,1", "q3,1,"), "row 'q3', column 'b' is missing"),
        (CLEAN.replace("q1,1,0", "q1,1,oops"), "row 'q1', column 'b' is 'oops'"),
        (CLEAN.replace("q3,1,1,0", "q3,1,1"), "Row 3 of the data has 3 cells"),
        (CLEAN.replace("q1,1,0,1", "q1,1,0,1,1"), "Row 1 of the data has 5 cells"),
        (CLEAN.replace("q3", "q2"), "'q2' is repeated"),
        (CLEAN + "total,2,2,3\n", "row 'total'"),
        ("a,b\n" + BARE, "header has 2 names"),
        ("a,b,c,d\n" + BARE, "header has 4 names"),
        ("a,b\n0,1\n2,0\n1,1\n", "row 2, column 'a' is 2"),
        ("1,2,1\n" + BARE, "row 1, column 2 is 2"),
        ("7,1,0\n" + BARE, "row 1, column 1 is 7"),
        ("problem,0,1\nq1,1,1\nq2,0,1\n", "--header"),
        ("1,0\n" + BARE, "Row 1 of the data has 2 cells"),
        ("a,b\n0.3,1\n0.7,0\n0.2,1\n", "is 0.3"),
        ("", "empty"),
        ("a,b\n", "empty"),
        ("item\nq1\nq2\n", "no columns"),
        (b"PK\x03\x04\x00\x00\x08\x00", "not a text table"),
    ],
)
def test_bad_tables_are_named(save, content, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read_table(save(content), "errors")


def test_bad_files_are_named(save, tmp_path):
    for name in ("broken.parquet", "broken.csv.gz"):
        with pytest.raises(ValueError, match=name):
            read_table(save(CLEAN, name), "errors")
    with pytest.raises(ValueError, match=r"No columns are named 'y'.*'item', 'a'"):
        read_table(save(CLEAN), label="y")
    with pytest.raises(FileNotFoundError, match="absent"):
        read_table(tmp_path / "absent.csv", "errors")
