import operator
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import dscomb
from dscomb.cli.commands import main
from dscomb.learners import RuleEnsembleClassifier as Rules

TESTS = {"<=": operator.le, ">": operator.gt, "==": operator.eq, "!=": operator.ne}


@parametrize_with_checks(
    [Rules(), Rules("dl", "mc", max_rules=4), Rules("lr", "rival", max_rules=6)]
)
def test_the_contract_of_scikit_learn(estimator, check):
    check(estimator)


def mixed(L, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "town": rng.choice(["Oslo", "Rome", "Lima", "Pune"], L),
            "age": rng.normal(50, 15, L),
            "dose": rng.integers(5, size=L),
            "smokes": rng.choice(["yes", "no"], L),
        }
    )
    X["town"], X["age"] = X["town"].mask(rng.random(L) < 0.1), X["age"].mask(rng.random(L) < 0.15)
    first = (X["age"] > 45) & (X["age"] < 65) & (X["smokes"] == "yes")
    y = np.select([first, X["age"].isna(), X["town"] == "Rome"], ["ill", "away", "away"], "well")
    return X, np.where(rng.random(L) < 0.1, rng.permutation(y), y)


def read_back(rule, X):
    covered = np.ones(len(X), bool)
    for name, test, value in (term.split() for term in rule.split(" and ")):
        if test == "is":
            covered &= X[name].isna() == (value == "missing")
        else:
            value = value.strip("'") if "'" in value else float(value)
            covered &= TESTS[test](X[name], value) & X[name].notna()
    return np.asarray(covered)


@pytest.mark.parametrize(
    ("composition", "correction"), [("wv", None), ("lr", "sc"), ("dl", None), ("dl", "mc")]
)
def test_the_printed_rules_are_the_model(composition, correction):
    (X, y), (new, truth) = mixed(600), mixed(2000, 1)
    new.loc[:20, "town"] = "Cork"
    model = Rules(composition, correction).fit(X, y)
    frame, text = model.to_frame(), model.to_text()
    assert model.score(new, truth) > 0.9
    assert len(frame) == model.n_rules_ == len({*zip(frame["rule"], frame["class"], strict=True)})
    assert all(rule in text for rule in frame["rule"])
    left = np.ones(len(y), bool)
    for rule, label, covered, precision in frame[["rule", "class", "covered", "precision"]].values:
        own = read_back(rule, X) & left
        assert (own.sum(), (y[own] == label).mean()) == pytest.approx((covered, precision))
        left &= ~own | (composition != "dl")
    fires = np.array([read_back(rule, new) for rule in frame["rule"]])
    if composition == "dl":
        otherwise = re.search(r"the class is (\w+)", text)[1]
        assert all(np.select(fires, frame["class"].tolist(), otherwise) == model.predict(new))
    else:
        starts = np.array(re.findall(r"at (-?\d+\.\d\d)", text), float)
        votes = (frame["class"].to_numpy()[:, None] == model.classes_) * frame[["vote"]].to_numpy()
        assert softmax(starts + fires.T @ votes, 1) == pytest.approx(
            model.predict_proba(new), abs=0.005
        )


def test_votes_are_those_of_boosting_by_hand():
    X, y = mixed(200)
    y, model = y != "ill", Rules(max_rules=1).fit(X, y != "ill")
    [(rule, vote)], prior = model.to_frame()[["rule", "vote"]].values, 1 - y.mean()
    own = read_back(rule, X)
    p, n = (own & ~y).sum() * (1 - prior), (own & y).sum() * prior
    newton = (p - n) / (own.sum() * prior * (1 - prior) + 1)
    assert vote == pytest.approx(min(newton, np.log((p + 0.5) / (n + 0.5))) / 2)


def test_logistic_regression_is_scikit_learns_on_the_same_rules():
    X, y = mixed(400)
    model = Rules("lr", max_rules=10).fit(X, y == "well")
    fires = np.array([read_back(rule, X) for rule in model.to_frame()["rule"]]).T
    peer = LogisticRegression(alpha=4, tol=1e-8).fit(fires, y == "well")
    assert model.predict_proba(X) == pytest.approx(peer.predict_proba(fires), abs=1e-3)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_it_beats_a_small_tree_on_real_data(load):
    X, y = load(return_X_y=True)
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    own, plain = (cross_val_score(model, X, y).mean() for model in (Rules(), tree))
    assert own > plain + 0.01


def test_a_rare_class_gets_sound_probabilities():
    rng = np.random.default_rng(0)
    X = rng.random((40_000, 3))
    truth = np.where((X[:, 0] > 0.9) & (X[:, 1] > 0.9), 0.3, 0.001)
    y = rng.random(len(X)) < truth
    found = Rules().fit(X[::2], y[::2]).predict_proba(X[1::2])
    assert log_loss(y[1::2], found) < 1.25 * log_loss(y[1::2], truth[1::2])


def test_a_correction_prefers_signal_of_few_values_to_noise_of_many():
    rng, gains = np.random.default_rng(0), []
    for _ in range(4):
        y = rng.random(2200) < 0.5
        X = np.hstack([(rng.random((2200, 5)) < 0.65) == y[:, None], rng.normal(size=(2200, 20))])
        plain, corrected = (Rules(correction=c).fit(X[:200], y[:200]) for c in (None, "rival"))
        gains.append(corrected.score(X[200:], y[200:]) - plain.score(X[200:], y[200:]))
    assert np.mean(gains) > 0.01
    paper = Rules(correction="sc", eta=0.1, strength=1).fit(X[:200], y[:200])
    assert paper.n_rules_ < corrected.n_rules_ / 2


def test_more_thresholds_overfit_more():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), rng.random(200) < 0.5
    few, many = (Rules(bins=bins).fit(X, y).to_frame()["overfitting"].mean() for bins in (2, 32))
    assert 0 <= 1.5 * few < many < 0.2


@pytest.mark.parametrize("correction", [None, "mc"])
def test_weights_are_copies_and_the_order_of_rows_does_not_matter(correction):
    (X, y), rng = mixed(150), np.random.default_rng(0)
    weights = rng.integers(4, size=150)
    rows = rng.permutation(np.repeat(np.arange(150), weights))
    model = Rules(correction=correction, max_rules=9)
    assert model.fit(X, y, weights).to_text() == model.fit(X.iloc[rows], y[rows]).to_text()
    assert model.fit(X, y, np.full(150, 2.0**-20)).to_text() == model.fit(X, y).to_text()
    assert model.fit(X, y, np.full(150, 1e300)).score(X, y) > 0.8


def test_odd_columns():
    L = 900
    X = pd.DataFrame(
        {
            "id": [f"u{i}" for i in range(L)],
            "flag": np.arange(L) % 2 == 0,
            "zip": pd.Categorical(np.arange(L) % 30),
            "rooms": [1, 2, "many\x1b[2J"] * (L // 3),
            "empty": None,
            "ratio": pd.array([np.inf, -np.inf, None, 0, 1] * (L // 5), "Float64"),
        }
    )
    for y, rule in [
        (X["flag"], "flag == False"),
        (X["zip"] != 7, "zip == 7"),
        (X["rooms"].isin([1, 2]), r"rooms == 'many\x1b[2J'"),
        (X["ratio"].fillna(0) > -np.inf, "ratio <= -inf"),
    ]:
        model = Rules(max_terms=1).fit(X, y.to_numpy(bool))
        assert model.score(X, y.to_numpy(bool)) == 1
        assert rule in model.to_text()
    for composition in ("wv", "dl", "lr"):
        nothing = Rules(composition).fit(X[["empty"]], np.arange(L) % 3 > 0)
        assert (nothing.n_rules_, nothing.predict(X[["empty"]]).all()) == (0, True)
        assert "class" in nothing.to_text()
    assert Rules().fit([[1.5, "a"], [2.5, "a"]] * 5, [0, 1] * 5).predict([[2.4, "b"]]) == [1]


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"composition": "vote"}, {}, "`composition` must be among"),
        ({"correction": "vc"}, {}, "`correction` must be among"),
        ({"criterion": None}, {}, "`criterion` must be among"),
        ({"bins": 255}, {}, "limit of 254"),
        ({"max_rules": 0}, {}, "`max_rules`"),
        ({"strength": 0}, {}, "`strength`"),
        ({"eta": 1}, {}, "`eta`"),
        ({}, {"day": pd.Timestamp("2020")}, "Column 'day' is datetime"),
        ({}, {"bmi": [*map(str, range(29)), "?"]}, r"row 29, column 'bmi' is '\?'"),
    ],
)
def test_bad_input(options, change, message):
    X, y = mixed(30)
    with pytest.raises(ValueError, match=message):
        Rules(**options).fit(X.assign(**change), y)


def test_a_category_is_known_as_a_number_too():
    model = Rules().fit(pd.DataFrame({"rooms": ["1", "2", "more"] * 9}), [0, 1, 0] * 9)
    assert model.predict(pd.DataFrame({"rooms": [1, 2, None]})).tolist() == [0, 1, 0]


def test_a_missing_label():
    with pytest.raises(ValueError, match="label of object 1 is missing"):
        Rules().fit([[1], [2], [3]], ["a", None, "b"])


def test_text_where_numbers_were():
    X, y = mixed(100)
    with pytest.raises(ValueError, match="row 0, column 'age' is 'old'"):
        Rules().fit(X, y).predict(X.assign(age="old"))


def test_the_command_prints_the_rules_however_the_table_was_saved(tmp_path, capsys):
    X, y = mixed(200)
    X, y = X.round(1), np.where(y == "ill", "yes", "no")
    expected, table = Rules("dl").fit(X, y).to_text(), X.assign(ill=y)
    table.to_csv(tmp_path / "plain.csv", index=False)
    table.assign(age=X["age"].astype(object).fillna("?")).to_csv(
        tmp_path / "marks.csv", index=False
    )
    table.loc[:20, "smokes"] = X["smokes"].str.upper()
    table.to_csv(tmp_path / "german.csv", sep=";", decimal=",")
    for name in ("plain", "marks", "german"):
        options = f"--label ill --composition dl --partitions 2 --out {tmp_path / name}.nc"
        main(["rules", str(tmp_path / f"{name}.csv"), *options.split()])
        assert expected in capsys.readouterr().out
    with xr.open_dataset(tmp_path / "plain.nc") as saved:
        assert saved.CCV.sel(approach="rules") < saved.CCV.sel(approach="commonest class")


def test_the_commands_for_the_family(tmp_path, capsys):
    X, y = mixed(60)
    X.round().assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    rules = dscomb.families.conjunctions(X.round(), y, "ill", signs={"age": ">="}, bins=4, name="t")
    given = [f"{tmp_path}/t.csv", "--label", "y"]
    options = f"--positive ill --at-least age --bins 4 --out {tmp_path}/r.nc --overwrite".split()
    for command, expected in [
        (["rule-bound", "--plot", f"{tmp_path}/p.svg"], dscomb.rule_bound(rules)),
        (["bound", "--family", "conjunctions"], dscomb.bound(rules)),
    ]:
        main([command[0], *given, *command[1:], *options])
        xr.testing.assert_allclose(xr.load_dataset(tmp_path / "r.nc"), expected)
    assert "Covered negatives" in capsys.readouterr().out
    assert len(dscomb.plot(dscomb.rule_bound(rules), "Q").axes) == 3
    for arguments, message in [
        (["rule-bound", *given], "Without --positive, conjunctions need labels of two"),
        (["rule-bound", *given, "--positive", "sick"], "'sick', but the classes are"),
        (
            ["rule-bound", *given, "--at-least", "town", "--positive", "ill"],
            "'town' is not numeric",
        ),
        (["bound", *given, "--family", "stumps", "--bins", "3"], "does not apply to stumps"),
        (["bound", "conjunctions([[1]], [1])"], "no model set"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(arguments)
