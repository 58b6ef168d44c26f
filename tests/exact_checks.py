"""Comparing a route's whole law with enumeration, and results with known fractions."""

import json
from collections import Counter
from fractions import Fraction
from pathlib import Path

import naive
import numpy as np
import pytest

from dscomb.data.tasks import compute

GOLDEN = Path(__file__).with_name("golden")


def golden(name, *kinds):
    cases = json.loads((GOLDEN / f"{name}.json").read_text())
    return [case for case in cases if not kinds or case["kind"] in kinds]


def near(fraction):
    return pytest.approx(float(Fraction(fraction)), rel=1e-12, abs=1e-14)


def follow(route):
    return compute([route.plan()], "", is_light=True)[0]


def masses_of(law):
    found, L = Counter(), law.n_objects
    for cell, mass in zip(law.cells.tolist(), np.exp(law.log_masses).tolist(), strict=True):
        found[naive.outcome(L, law.train_size, *divmod(cell, L + 1))] += mass
    return found


def assert_route(route, expected):
    law = follow(route)
    assert law.lost == 0
    expected = {outcome: float(mass) for outcome, mass in expected.items() if mass}
    assert dict(masses_of(law)) == pytest.approx(expected, rel=1e-12), route.name


def assert_within_loss(pruned, whole, tolerance):
    """The total variation between the laws is what was reported at most, and that is small."""
    a, b = masses_of(pruned), masses_of(whole)
    gaps = [a[outcome] - b[outcome] for outcome in a.keys() | b.keys()]
    moved = max(sum(gap for gap in gaps if gap > 0), -sum(gap for gap in gaps if gap < 0))
    assert 0 < pruned.lost <= 3 * tolerance
    assert moved <= pruned.lost + 1e-13
