import itertools
import math
from collections import Counter
from fractions import Fraction

import naive
import numpy as np
import pytest
import xarray as xr
from exact_checks import assert_route, assert_within_loss, follow, golden, masses_of, near
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dscomb
from dscomb import ErrorMatrix, bound, estimate, exact, families
from dscomb.data.routes import Goal

ERMS = naive.LEARNERS[:3]


def built(case):
    params = dict(case["params"])
    size, replace = params.pop("d", None), params.pop("replace", None)
    keywords = {name: params.pop(name) for name in ("step", "layers") if name in params}
    errors = getattr(families, case["set"])(*params.values(), **keywords)
    assert errors.shape == (params["L"], case["D"])
    return families.mean_over_subsets(errors, size, replace=replace) if size else errors


def own_route(errors, l, learner, tolerance=0.0):
    [route] = errors.own_law.routes(Goal(errors.shape[0], l, learner, tolerance))
    return route


@pytest.mark.parametrize("case", golden("model-sets"), ids=lambda case: case["set"])
def test_reference_values(case):
    errors, l, learner = built(case), case["l"], case["learner"]
    eps = [Fraction(text) for text in case["Q"] | case["R"]]
    result = exact(errors, train_size=l, learner=learner, eps=eps).squeeze(["dataset", "approach"])
    assert (result.kind, result.lost_mass, result.mass.item()) == ("exact", 0, near(1))
    for name in "QR":
        for text, value in case[name].items():
            assert result[name].sel(eps=float(Fraction(text))).item() == near(value)
    assert (result.CCV.item(), result.EOF.item()) == (near(case["CCV"]), near(case["EOF"]))
    if "law" in case:
        L = errors.shape[0]
        law = {naive.outcome(L, l, m, s): Fraction(mass) for s, m, mass in case["law"]}
        assert_route(own_route(errors, l, learner), law)


def lattice_vectors(m0, h, w, H, T, step):
    def dimension(d):
        roots = [m0 + (d * w + branch) * H * step for branch in range(w)]
        return [(), *(range(root, root + j * step) for root in roots for j in range(1, H + 1))]

    choices = itertools.product(*map(dimension, range(h)))
    vectors = (frozenset(range(m0)).union(*choice) for choice in choices)
    return {vector for vector in vectors if len(vector) <= m0 + T * step}


def subsets_of(objects):
    sizes = range(len(objects) + 1)
    return [frozenset(each) for size in sizes for each in itertools.combinations(objects, size)]


@st.composite
def branch_sets(draw):
    """A constructor's name and arguments, and the vectors that it should give."""
    h = draw(st.integers(0, 3))
    H = draw(st.integers(0, 4))
    step = draw(st.sampled_from([1, 1, 2, 3]))
    w, T = draw(st.integers(1, 4 if h == 1 else 2)), draw(st.integers(0, h * H + 1))
    assume(h * w * H * step <= 9)
    L = draw(st.integers(max(2, h * w * H * step), 10))
    m0 = draw(st.integers(0, L - h * w * H * step))
    if w > 2:
        name, sizes, T = "pencil", (w, H), H
    else:
        name, sizes = ["monotone_lattice", "unimodal_lattice"][w - 1], (h, H, T)
    return name, (L, m0, *sizes), {"step": step}, lattice_vectors(m0, h, w, H, T, step)


@st.composite
def block_sets(draw, most=8):
    L = draw(st.integers(2, most))
    m0, name = draw(st.integers(0, L)), draw(st.sampled_from(["pair", "layer", "interval", "ball"]))
    best, r = frozenset(range(m0)), draw(st.integers(0, L if name == "ball" else L - m0))
    if name == "pair":
        other = draw(st.integers(0, L - m0 - r))
        vectors = {frozenset(range(m0 + r)), best.union(range(m0 + r, m0 + r + other))}
        return name, (L, m0, r, other), {}, vectors
    if name == "interval":
        return name, (L, m0, r), {}, {best | free for free in subsets_of(range(m0, m0 + r))}
    every = subsets_of(range(L))
    if name == "layer":
        return name, (L, m0), {}, {vector for vector in every if len(vector) == m0}
    return name, (L, m0, r), {}, {vector for vector in every if len(vector ^ best) <= r}


@st.composite
def sliced(draw, sets):
    name, sizes, keywords, vectors = draw(sets)
    if draw(st.booleans()):
        middle = draw(st.sampled_from(sorted(map(len, vectors))))
        low, high = draw(st.integers(0, middle)), middle + draw(st.integers(0, 2))
        keywords = keywords | {"layers": (low, high)}
        vectors = {v for v in vectors if low <= len(v) <= high}
    return getattr(families, name)(*sizes, **keywords), vectors


@settings(max_examples=180)
@given(sliced(st.one_of(branch_sets(), block_sets())), st.sampled_from(naive.LEARNERS), st.data())
def test_each_set_equals_the_enumeration_of_its_own_matrix(family, learner, data):
    errors, vectors = family
    cells, L = errors.rechunk(data.draw(st.integers(5, 100))).to_numpy(), errors.shape[0]
    assert Counter(naive.vectors(cells)) == Counter(vectors)
    assert cells.shape == errors.shape == (L, len(vectors))
    assert errors.own_law.fewest_errors == min(map(len, vectors))
    l = data.draw(st.integers(1, L - 1))
    law = naive.exact_law(cells, l, learner)
    for route in errors.own_law.routes(Goal(L, l, learner, 0.0)):
        assert_route(route, law)
    eps, eta = naive.thresholds(law, 4), [Fraction(1, 20), Fraction(1, 2)]
    naive.assert_measures(
        exact(errors, train_size=l, learner=learner, eps=eps, eta=eta), law, eps, eta
    )


@settings(max_examples=100)
@given(sliced(st.one_of(branch_sets(), block_sets(7))), st.data())
def test_a_sets_own_census_gives_the_bounds_of_its_matrix(family, data):
    errors, _ = family
    l, eps = data.draw(st.integers(1, errors.shape[0] - 1)), np.linspace(-1, 1, 21)
    own, plain = (
        bound(each, method=["vc", "uc", "sc"], train_size=l, eps=eps, by_layer=True)
        for each in (errors, ErrorMatrix.from_errors(errors.to_numpy(), errors.name))
    )
    xr.testing.assert_allclose(own, plain, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("h", "H", "theorem"), [(4, 5, 1.152), (8, 10, 14.40), (8, 20, 1.049)])
def test_the_sc_bound_of_millions_is_the_published_formula(h, H, theorem):
    found = bound(families.monotone_lattice(200, 10, h, H), eps=0.05).log10_Q.item()
    assert 10**found == pytest.approx(theorem, rel=5e-4)


@pytest.mark.parametrize("layers", [None, (7, 900), (0, 300)])
@pytest.mark.parametrize(("width", "step"), [(1, 1), (2, 1), (3, 2)])
def test_long_branches_are_flips_with_the_same_vectors(width, step, layers):
    errors = families.pencil(3000, 5, width, 400, step=step, layers=layers)
    low, high = layers or (0, 3000)
    vectors = {v for v in lattice_vectors(5, 1, width, 400, 400, step) if low <= len(v) <= high}
    assert errors.bits.flip_chunks
    assert errors.shape[1] == len(vectors)
    assert set(naive.vectors(errors.rechunk(150).to_numpy())) == vectors


@settings(max_examples=60)
@given(sliced(block_sets(5)), st.sampled_from(naive.LEARNERS), st.booleans(), st.data())
def test_the_mean_over_subsets_equals_the_mean_of_all_draws(family, learner, replace, data):
    (errors, _), size = family, data.draw(st.integers(1, 3))
    (L, D), cells = errors.shape, errors.to_numpy()
    assume((replace or size <= D) and D**size < 1500)
    l, columns = data.draw(st.integers(1, L - 1)), range(D)
    draws = [
        *(
            itertools.product(columns, repeat=size)
            if replace
            else itertools.combinations(columns, size)
        )
    ]
    law = Counter()
    for draw, count in Counter(map(frozenset, draws)).items():
        for outcome, mass in naive.exact_law(cells[:, list(draw)], l, learner).items():
            law[outcome] += mass * count / len(draws)
    assert_route(
        own_route(families.mean_over_subsets(errors, size, replace=replace), l, learner), law
    )


@pytest.mark.parametrize("size", [1, 7, 600])
@pytest.mark.parametrize(("L", "m"), [(16, 5), (60, 20), (1500, 700)])
def test_subsets_of_a_layer_follow_the_closed_form(L, m, size):
    D, l = math.comb(L, m), L // 2
    for s in (0, m // 5, m // 2 - 1):
        hits = sum(math.comb(l, i) * math.comb(l, m - i) for i in range(s + 1))
        misses = {True: (D - hits) ** size, False: math.perm(D - hits, size)}
        for replace, total in [(True, D**size), (False, math.perm(D, size))]:
            errors = families.mean_over_subsets(families.layer(L, m), size, replace=replace)
            found = exact(errors, eps=Fraction(m - 2 * s, l)).log10_Q.item()
            share = ((total - misses[replace]) << 2000) // total
            assert found == pytest.approx(math.log10(share) - 2000 * math.log10(2), abs=1e-11)


@pytest.mark.parametrize("learner", naive.LEARNERS)
def test_the_subset_of_all_is_the_whole_set(learner):
    ball = families.ball(300, 40, 12, layers=(36, 44))
    everything = families.mean_over_subsets(ball, ball.shape[1])
    whole = masses_of(follow(own_route(ball, 100, learner)))
    assert masses_of(follow(own_route(everything, 100, learner))) == pytest.approx(whole, rel=1e-10)


@pytest.mark.parametrize(
    "parent",
    [families.ball(6, 2, 2), families.unimodal_lattice(14, 1, 2, 3, 4, layers=(3, 5))],
    ids=str,
)
def test_draws_are_uniform(parent):
    vectors, D = set(naive.vectors(parent.to_numpy())), parent.shape[1]
    assert set(naive.vectors(families.random_subset(parent, D).to_numpy())) == vectors
    cells = families.random_subset(parent, 400 * D, replace=True).to_numpy()
    counts = np.unique(cells, axis=1, return_counts=True)[1]
    assert len(counts) == D
    assert np.abs(counts - 400).max() < 80
    firsts = Counter(
        v
        for seed in range(40 * D)
        for v in naive.vectors(families.random_subset(parent, 5, seed=seed).to_numpy())
    )
    assert max(abs(firsts[vector] - 200) for vector in vectors) < 55


def test_draws_from_huge_sets():
    cells = families.random_subset(families.ball(1000, 100, 30, layers=(100, 100)), 2000).to_numpy()
    assert len(naive.vectors(cells)) == 2000
    assert set(cells.sum(axis=0)) == {100}
    assert cells[100:].sum(axis=0).max() == 15
    assert np.abs(cells[:100].mean(axis=1) - 0.85).max() < 0.035
    box = families.monotone_lattice(700, 100, 60, 10, 600)
    depths = families.random_subset(box, 3000).to_numpy()[100:].reshape(60, 10, -1)
    assert (np.diff(depths.astype(int), axis=1) <= 0).all()
    assert np.abs(depths.sum(axis=1).mean(axis=1) - 5).max() < 0.25
    same, other = (families.random_subset(box, 5, seed=seed).to_numpy() for seed in (1, 2))
    assert np.array_equal(same, families.random_subset(box, 5, seed=1).to_numpy())
    assert not np.array_equal(same, other)


@pytest.mark.parametrize(("h", "H", "Q"), [(2, 3, 0.199), (4, 5, 0.384), (8, 10, 0.748)])
def test_the_lattice_follows_the_corrected_theorem(h, H, Q):
    L, l, m0, law = 200, 100, 10, Counter()
    terms = [(t, math.comb(h + t - 1, t), h) for t in range(H)]
    for t, count, v in terms + [(H, math.comb(H - 1 + v, v), v) for v in range(h)]:
        for s in range(m0 + 1):
            ways = count * math.comb(m0, s) * math.comb(L - m0 - t - v, l - v - s)
            law[naive.outcome(L, l, m0 + t, s)] += Fraction(ways, math.comb(L, l))
    lattice = families.monotone_lattice(L, m0, h, H)
    assert_route(own_route(lattice, l, "pessimistic"), law)
    assert round(exact(lattice, eps=0.05).Q.item(), 3) == Q


@pytest.mark.parametrize(
    ("errors", "is_exact"),
    [
        (families.single(12, 2), True),
        (families.monotone_chain(12, 2, 3), True),
        (families.monotone_lattice(12, 2, 2, 3, 6), True),
        (families.monotone_lattice(16, 2, 2, 7, 10), True),
        (families.interval(12, 2, 5), True),
        (families.pair(12, 1, 2, 3), False),
        (families.monotone_chain(12, 2, 3, step=2), False),
        (families.unimodal_chain(12, 2, 3), False),
        (families.pencil(12, 2, 3, 3), False),
        (families.unit_neighbourhood(12, 2, 4), False),
        (families.monotone_lattice(12, 2, 2, 3), False),
        (families.unimodal_lattice(12, 2, 2, 2, 4), False),
        (families.interval(12, 2, 5, layers=(2, 4)), False),
        (families.layer(12, 2), False),
        (families.ball(12, 2, 2), False),
    ],
    ids=str,
)
def test_where_the_sc_bound_is_exact(errors, is_exact):
    eps = np.linspace(-1, 1, 49)
    truth, limit = (
        10 ** method(errors, train_size=6, eps=eps).log10_Q for method in (exact, bound)
    )
    assert np.all(limit.values >= truth.values - 1e-13)
    assert np.allclose(limit, truth, rtol=1e-12, atol=0) == is_exact


def test_tails_far_below_the_smallest_float():
    chain = families.monotone_chain(3000, 900, 700)
    truth, limit = (
        method(chain, eps=[0.3, 0.7, 1]).log10_Q.values
        for method in (lambda *a, **k: exact(*a, **k, tolerance=0), bound)
    )
    assert truth.min() < -800
    np.testing.assert_allclose(truth, limit, rtol=1e-12)


@pytest.mark.parametrize("learner", ERMS)
@pytest.mark.parametrize(
    "errors",
    [
        families.unimodal_chain(400, 90, 60),
        families.monotone_lattice(400, 90, 2, 50),
        families.pair(400, 70, 60, 64),
        families.interval(400, 90, 60),
        families.ball(400, 90, 8),
    ],
    ids=str,
)
def test_pruning_reports_what_it_moved(errors, learner):
    pruned, whole = (follow(own_route(errors, 190, learner, each)) for each in (1e-5, 0))
    assert_within_loss(pruned, whole, 1e-5)


def test_a_million_objects():
    chain = families.monotone_chain(10**6, 10**5, 10**4)
    result, limit = (method(chain, eps=[0, 0.002], eta=0.05) for method in (exact, bound))
    assert 0 < result.lost_mass.item() <= 1e-12
    for name in ("Q", "epsilon", "CCV"):
        np.testing.assert_allclose(result[name], limit[name], rtol=1e-8)


@pytest.mark.parametrize("learner", ERMS)
def test_estimates_surround_the_law(learner):
    lattice = families.unimodal_lattice(300, 30, 3, 8, 10)
    truth, sample = (method(lattice, learner=learner, eps=0.04) for method in (exact, estimate))
    assert abs(truth.EOF.item() - sample.EOF.item()) < 4 * sample.EOF_se.item()


@pytest.mark.parametrize(
    "errors", [families.ball(1000, 100, 30), families.layer(3000, 900)], ids=str
)
def test_a_set_too_large_to_build_has_only_its_law(errors, tmp_path):
    result = exact({"huge": errors, "small": families.single(10, 2)})
    assert result.D.values.tolist() == [float(str(errors.shape[1])), 1]
    result.to_netcdf(tmp_path / "r.nc", engine="h5netcdf")
    assert xr.load_dataset(tmp_path / "r.nc").identical(result)
    for use in (
        estimate,
        bound,
        dscomb.compare,
        dscomb.report,
        dscomb.sc_graph,
        dscomb.rademacher,
        ErrorMatrix.to_numpy,
        lambda errors: estimate(errors, sampling="importance"),
        lambda errors: dscomb.compare(errors, methods="exact"),
        lambda errors: dscomb.observable_bound(errors, n_test=5),
        lambda errors: errors.take([0]),
        lambda errors: errors.to_zarr(tmp_path / "m.zarr"),
    ):
        with pytest.raises(
            ValueError, match=r"cannot be built: it has \d\.\de\d+ classifiers.*exact"
        ):
            use(errors)
    assert [path.name for path in tmp_path.iterdir()] == ["r.nc"]


def test_a_part_of_a_set_or_a_store_of_it_goes_by_its_cells(tmp_path):
    lattice, rows = families.unimodal_lattice(30, 3, 2, 4), np.arange(1, 12)
    part = exact(lattice.take(rows))
    assert part.identical(exact(ErrorMatrix.from_errors(lattice.to_numpy()[rows], lattice.name)))
    lattice.to_zarr(tmp_path / "m.zarr")
    xr.testing.assert_allclose(
        exact(dscomb.open_zarr(tmp_path / "m.zarr")), exact(lattice), rtol=1e-11
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: families.single(5, 6), r"n_errors.* <= n_objects must hold, but 6 > 5"),
        (lambda: families.single(0, 0), "`n_objects` must be at least 1"),
        (lambda: families.single(5.0, 1), "`n_objects` must be a whole number"),
        (lambda: families.pair(5, 2, 2, 2), r"both \+ first_only \+ second_only <= n_objects"),
        (lambda: families.monotone_chain(10, 2, 3, step=3), r"n_errors \+ height \* step <="),
        (lambda: families.monotone_chain(10, 2, 3, step=0), "`step` must be at least 1"),
        (lambda: families.pencil(10, 2, 3, -1), "`height` must be at least 0"),
        (lambda: families.unimodal_lattice(10, 0, 2, 3), r"2 \* dimension \* height <=.*12 > 10"),
        (lambda: families.interval(10, 5, 6), r"n_errors \+ n_free <="),
        (lambda: families.ball(10, 11, 1), "n_errors <= n_objects"),
        (lambda: families.ball(10, 4, 1, layers=(7, 9)), "none has from 7 to 9.*from 3 to 5"),
        (lambda: families.ball(10, 4, 1, layers=(5, 3)), "none has from 5 to 3"),
        (lambda: families.ball(10, 4, 1, layers=4), "must be a pair"),
        (lambda: families.monotone_chain(20, 2, 3, step=3, layers=(3, 4)), "in steps of 3"),
        (lambda: families.ball(10**6, 10**5, 10**5), "too large even to count"),
        (
            lambda: families.monotone_lattice(10**7, 0, 10**4, 10**3, 10**7),
            "too large even to count",
        ),
        (lambda: families.random_subset(families.layer(4, 2), 7), "`size` <= D.* has 6"),
        (lambda: families.random_subset(families.stumps([[1], [2]], [0, 1]), 1), "whole model set"),
        (lambda: families.mean_over_subsets(families.pencil(9, 1, 2, 3), 2), "known for a pair"),
        (
            lambda: estimate(families.mean_over_subsets(families.layer(9, 2), 2)),
            "all subsets at once",
        ),
        (
            lambda: exact(families.monotone_lattice(999, 9, 40, 20), learner="discrepancy"),
            "No exact law",
        ),
        (
            lambda: exact(families.monotone_lattice(999, 9, 40, 20), learner="random"),
            "beyond reach.*branch method.*years",
        ),
    ],
)
def test_what_is_impossible_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
