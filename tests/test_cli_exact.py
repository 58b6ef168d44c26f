import contextlib
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import dscomb
from dscomb import families
from dscomb.cli.commands import main
from dscomb.readers.formulas import read_formula

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 2)).round(1), columns=["height", "weight"])
y = np.where(X.height + rng.normal(size=60) / 2 > 0, "tall", "short")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.assign(kind=y).to_csv("people.csv", index=False)

    def command(line):
        main([*line.split(), "--out", "r.nc", "--overwrite"])
        return capsys.readouterr().out, xr.load_dataset("r.nc")

    return command


def assert_same(found, expected):
    xr.testing.assert_allclose(found.assign_coords(dataset=expected.dataset.values), expected)


def test_model_sets_are_inputs(run):
    text, result = run(
        "exact ball(1000,100,30) monotone_chain(10**5,10000,900,step=2) --plot p.svg"
    )
    assert "ball(1000, 100, 30): 1,000 objects, 2.5e57 classifiers" in text
    assert re.findall("exact: by the (.*) method", text) == ["block", "branch"]
    assert text.count("Pruning has moved") == 1
    sets = {
        "a": families.ball(1000, 100, 30),
        "b": families.monotone_chain(10**5, 10000, 900, step=2),
    }
    assert_same(result, dscomb.exact(sets))
    _, result = run("estimate random_subset(ball(90,9,4,layers=(9,9)),20,seed=3,name='part')")
    drawn = families.random_subset(families.ball(90, 9, 4, layers=(9, 9)), 20, seed=3, name="part")
    xr.testing.assert_allclose(result, dscomb.estimate(drawn))


def test_a_file_that_looks_like_a_call_is_a_file(run):
    pd.DataFrame(np.eye(6, dtype=int)).add_prefix("m").to_csv("layer(9,2)", index=False)
    assert run("exact layer(9,2) --values errors")[1].D.item() == 6


def test_one_features_stumps(run):
    _, result = run(
        "exact people.csv --label kind --family stumps --features height --one-direction"
    )
    assert_same(result, dscomb.exact(families.stumps(X[["height"]], y, False)))


def test_nearest_neighbours(run):
    text, result = run(
        "knn-ccv people.csv --label kind --n-neighbors 1 5 --ties index --plot p.png"
    )
    assert_same(result, expected := dscomb.knn_ccv(X, y, [1, 5], ties="index"))
    assert re.search(rf"^5 +{expected.CCV[0, 0, 1].item():.4f}", text, re.MULTILINE)
    assert len(dscomb.plot(result).axes) == 2


def test_monotone_classifiers_on_tables_of_different_widths(run):
    X[["height"]].assign(kind=y)[:50].to_csv("heights.csv", index=False)
    text, result = run("isotonic-ccv people.csv heights.csv --label kind --plot p.svg")
    assert text.count("A best monotone classifier makes") == 2
    for name, expected in [
        ("people", dscomb.isotonic_ccv(X, y)),
        ("heights", dscomb.isotonic_ccv(X[["height"]][:50], y[:50])),
    ]:
        found = result.sel(dataset=name, approach=expected.approach)
        np.testing.assert_allclose(found.CCV, expected.CCV[0])
        assert (found.L, found.kind.values.tolist()) == (expected.L, expected.kind.values.tolist())


@pytest.mark.parametrize(
    ("command", "model", "shown"),
    [
        ("tree", dscomb.learners.OverfittingTreeClassifier(max_depth=3), "height <="),
        ("prototypes", dscomb.learners.PrototypeClassifier(), " prototypes, by row from 0: "),
        ("comboost", dscomb.learners.ComBoostClassifier(random_state=2), "by use: height (100)"),
    ],
)
def test_learners_are_tested_on_held_out_objects(run, command, model, shown):
    text, result = run(f"{command} people.csv --label kind --partitions 4 --seed 2")
    assert shown in text
    assert result.kind.values.tolist() == ["estimate"] * 2
    masks = dscomb.Partitions.random(60, count=4, seed=2).to_numpy()
    scores = [model.fit(X[train], y[train]).score(X[~train], y[~train]) for train in masks]
    assert result.CCV.sel(approach=command).item() == pytest.approx(1 - np.mean(scores))


def test_linear_classifiers_listed_sampled_and_walked(run):
    given, space = "people.csv --label kind", families.linear_space(X, y)
    text, result = run(f"bound {given} --family linear --max-errors 12")
    assert "only the linear classifiers with at most 12 errors" in text
    assert_same(result, dscomb.bound(families.linear(X, y, max_errors=12)))
    text, result = run(f"bound {given} --family linear --walk 99")
    assert "a random walk's sample. No result" in text
    assert_same(result, dscomb.bound(dscomb.random_walk(space, 99)))
    text, result = run(f"walk-bound {given} --steps 4096 --plot p.svg")
    assert "These are estimates of its bounds" in text
    assert_same(result, dscomb.walk_bound(space, steps=4096))
    _, result = run(f"walk-bound {given} --family conjunctions --positive short")
    assert result.D.item() == families.conjunctions(X, y, "short").shape[1]


def test_classifiers_are_refitted_by_name(run):
    both = "SVC(C=1e-9,class_weight={'tall':9}) SVC"
    _, result = run(f"refit people.csv --label kind --partitions 4 --estimator {both}")
    assert result.approach.values.tolist() == ["SVC", "SVC #2"]
    assert result.CCV[0, 0] > 0.3 > result.CCV[0, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exact bowl(9,2)", "bowl is no file and no model set; those are ball"),
        ("exact ball(9,2)", "missing a required argument: 'radius'; ball takes n_objects"),
        ("exact ball(9,10,1)", r"'ball\(9,10,1\)': n_errors <= n_objects must hold"),
        ("exact ball(9,2,1) --label y", "does not apply to a model set"),
        ("exact ball(9,2,open('x','w'))", "open is no file and no model set"),
        ("estimate ball(999,99,30)", "cannot be built"),
        ("exact people.csv --label kind --family stumps --max-seconds 1", "beyond reach"),
        ("exact people.csv --label kind --features height", "does not apply to a table without"),
        ("knn-ccv people.csv --label kind --features age", "people.csv.*'age'.*'height', 'weight'"),
        ("knn-ccv people.csv --label height", "people.csv.*column 'kind'.*need a number"),
        ("knn-ccv people.csv --label kind --n-neighbors 31", "31 > 30"),
        ("tree people.csv --label kind --max-depth 0", "max_depth"),
        ("exact linear([[1],[2]],[0,1])", "linear is no file and no model set"),
        ("bound people.csv --label kind --family stumps --walk 9", "does not apply to stumps"),
        ("bound people.csv --label kind --family linear --walk 9 --max-errors 9", "not both"),
        ("walk-bound people.csv --label kind --positive tall", "need --family conjunctions"),
        ("refit people.csv --label kind --estimator SVR", "'SVR': it is no classifier's name"),
        ("refit people.csv --label kind --estimator SVC(c=1)", "unexpected keyword argument 'c'"),
    ],
)
def test_mistakes_get_one_message(run, line, message):
    with pytest.raises(SystemExit, match=message):
        run(line)


PIECES = [
    *"()[],=-*'.0129 ",
    "10**",
    "ball(",
    "pencil(",
    "random_subset(",
    "9,2,1)",
    "layers=",
    "name=",
    "True",
    "None",
    "\0",
    "é",
    "**",
]


@settings(max_examples=600)
@given(
    st.sampled_from(["", "ball(9,2,", "pencil(9,2,", "mean_over_subsets(layer(9,2),"]),
    st.lists(st.sampled_from(PIECES), max_size=6),
)
def test_any_text_gives_a_matrix_or_a_plain_error(start, pieces):
    with contextlib.suppress(ValueError):
        assert isinstance(read_formula(f"{start}{''.join(pieces)})"), dscomb.ErrorMatrix)
