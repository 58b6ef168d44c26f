import math
from collections import Counter
from fractions import Fraction

import naive
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dscomb.data.tasks import compute
from dscomb.results import term_law
from dscomb.results.grid import Grid, parse_eps
from dscomb.results.measures import plan_measures
from dscomb.results.term_law import TermLaw

ETA = (0.05, 0.5, 0.9)


@settings(max_examples=50)
@given(st.integers(0, 2**32), st.sampled_from([3, 8, 40, 130]), st.sampled_from([0, 1, 6]))
def test_cut_terms_and_single_cells_add_up(monkeypatch, seed, L, n_terms):
    monkeypatch.setattr(term_law, "_PART_WORK", 2 if seed % 2 else 100)
    rng, by_layer = np.random.default_rng(seed), {}
    l, cut = int(rng.integers(1, L)), int(rng.integers(L // 2))
    m = np.sort(rng.integers(L + 1, size=9))
    s, masses = rng.hypergeometric(m, L - m, l), rng.uniform(0.12, 0.5, 9)
    law = TermLaw.of_cells(L, l, m, s, np.log(masses))
    for m_, s_, mass in zip(m.tolist(), s.tolist(), masses, strict=True):
        by_layer.setdefault(m_, Counter())[naive.outcome(L, l, m_, s_)] += Fraction(mass)
    if n_terms:
        m = rng.integers(L + 1, size=n_terms)
        u, r = (rng.integers(np.minimum(most, 3) + 1) for most in (L - m, m))
        law = law.plus(TermLaw.count(L, l, m, u, r).up_to(cut))
        for m_, u_, r_ in np.transpose([m, u, r]).tolist():
            own = by_layer.setdefault(m_, Counter())
            for s_ in range(min(cut, l - u_) + 1):
                ways = math.comb(m_ - r_, s_) * math.comb(L - m_ - u_, l - u_ - s_)
                own[naive.outcome(L, l, m_, s_)] += Fraction(ways, math.comb(L, l))
    whole = sum(by_layer.values(), Counter())
    eps = naive.thresholds(whole, 6)
    plan = plan_measures(law, Grid(parse_eps(eps), ETA), by_layer=True)
    [found] = compute([plan], "", is_light=True)
    for name, expected in naive.measures(whole, eps, ETA).items():
        np.testing.assert_allclose(
            found[name], np.array(expected, float), 1e-12, 1e-13, err_msg=name
        )
    layers, tails = map(np.concatenate, zip(*found["layer_Q"], strict=True))
    assert layers.tolist() == sorted(by_layer)
    assert law.fewest_errors == layers[0]
    expected = [[float(naive.tail(by_layer[m], 0, e)) for e in eps] for m in layers]
    np.testing.assert_allclose(tails, expected, rtol=1e-12)
