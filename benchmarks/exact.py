"""Exact laws: model sets beside plain Python, stumps as L grows, and small matrices by route."""

import math
from functools import partial
from unittest.mock import patch

import dask
import numpy as np
import plain_laws
import workloads
from interfaces import in_python
from timing import best_times, print_head, print_row, print_setup

import dscomb
from dscomb import families

BALL = [(100 - a, b) for a in range(31) for b in range(31 - a)]
MODEL_SETS = [
    ("monotone_lattice", (1000, 50, 10, 20, 20), "pessimistic", None),
    ("unimodal_lattice", (1000, 50, 10, 20, 200), "pessimistic", None),
    ("monotone_lattice", (1000, 50, 5, 20, 100), "random", None),
    ("monotone_lattice", (200, 10, 4, 20, 20), "random", None),
    ("ball", (1000, 100, 30), "random", ([100, 900], BALL)),
    ("interval", (1000, 50, 100), "random", ([50, 100, 850], [(50, j, 0) for j in range(101)])),
    ("pair", (1000, 50, 50, 50), "random", ([50, 50, 50, 850], [(50, 50, 0, 0), (50, 0, 50, 0)])),
]
LARGE = [
    ("monotone_chain", (10**6, 10**5, 10**4)),
    ("monotone_lattice", (10**6, 10**5, 10, 20)),
    ("ball", (10**6, 10**5, 100)),
    ("interval", (10**6, 10**5, 1000)),
]


def solve(name: str, sizes: tuple[int, ...], learner: str = "pessimistic"):
    return dscomb.exact(getattr(families, name)(*sizes), learner=learner)


def model_sets() -> None:
    print_head("set", "learner", "D", "plain Python", "`exact`", "ratio")
    for name, sizes, learner, blocks in MODEL_SETS:
        width = 1 + name.startswith("uni")
        peer = (
            partial(plain_laws.blocks, *blocks)
            if blocks
            else partial(plain_laws.lattice, width, *sizes, learner)
        )
        times, found = best_times(3, peer=peer, own=partial(solve, name, sizes, learner))
        ccv = sum(float(mass) * (m - s) for (m, s), mass in found["peer"].items()) / (sizes[0] // 2)
        assert math.isclose(ccv, found["own"].CCV.item(), rel_tol=1e-12)
        figures = (
            f"{times['peer']:.3f} s",
            f"{times['own']:.4f} s",
            f"{times['peer'] / times['own']:.0f}×",
        )
        print_row(f"`{name}{sizes}`", learner, f"{found['own'].D.item():.0e}", *figures)
    print_head("set", "time", "lost mass")
    for name, sizes in LARGE:
        times, found = best_times(1, own=partial(solve, name, sizes))
        print_row(
            f"`{name}{sizes}`", f"{times['own']:.2f} s", f"{found['own'].lost_mass.item():.0e}"
        )


def stumps() -> None:
    sizes, lost = [200, 400, 800, 1600], 0.0
    print_head("feature", "directions", *(f"L = {L:,}" for L in sizes), "last exponent")
    for title, blur, both, most in [
        ("noise", 1e9, False, 1600),
        ("signal", 1, True, 1600),
        ("noise", 1e9, True, 800),
    ]:
        seconds = []
        for L in sizes[: sizes.index(most) + 1]:
            errors = families.stumps(*workloads.features(L, 1, blur), both)
            times, found = best_times(1 + (L < 800), own=partial(dscomb.exact, errors))
            seconds.append(times["own"])
            lost = max(lost, found["own"].lost_mass.item())
        cells = [f"{each:.2f} s" for each in seconds] + [""] * (len(sizes) - len(seconds))
        print_row(title, 1 + both, *cells, f"{math.log2(seconds[-1] / seconds[-2]):.1f}")
    print(f"\nThe most mass lost: {lost:.0e}")


def lines(L: int) -> dscomb.ErrorMatrix:
    X, y = workloads.features(L, 2, 0.5)
    weights = np.random.default_rng(1).normal(size=(3, 10**5))
    return dscomb.ErrorMatrix.from_errors(
        np.unique((X @ weights[:2] > weights[2]) != y[:, None], axis=1)
    )


def enumerated(errors: dscomb.ErrorMatrix):
    with patch("dscomb.methods.exact._NO_CHOICE_SECONDS", math.inf):
        return dscomb.exact(errors)


def small_matrices() -> None:
    print_head("matrix", "route", "time", "enumeration")
    matrices = [("lines in the plane", lines(L)) for L in (28, 32)]
    matrices += [
        ("noise", workloads.noisy_matrix(*shape))
        for shape in [(28, 100), (40, 8), (60, 6), (500, 3)]
    ]
    for title, errors in matrices:
        L, D = errors.shape
        runs = {"own": partial(dscomb.exact, errors)} | (
            {"all": partial(enumerated, errors)} if L < 33 else {}
        )
        times, found = best_times(1 + (L != 32), **runs)
        every = f"{times['all']:.2f} s" if L < 33 else f"{math.comb(L, L // 2):.0e} partitions"
        print_row(f"{title}, {L} × {D}", found["own"].exact_by, f"{times['own']:.2f} s", every)


def jobs() -> dict:
    sets = {
        "stumps, L = 800, noise, one direction": (
            families.stumps(*workloads.features(800, 1, 1e9), False),
            "pessimistic",
        ),
        "stumps, L = 400, random learner": (
            families.stumps(*workloads.features(400, 1), False),
            "random",
        ),
        "lines in the plane, L = 32": (lines(32), "pessimistic"),
        "noise, 28 × 100, random learner": (workloads.noisy_matrix(28, 100), "random"),
        "noise, 500 × 3": (workloads.noisy_matrix(500, 3), "pessimistic"),
        "`monotone_lattice(1000, 50, 9, 20)`, random learner": (
            families.monotone_lattice(1000, 50, 9, 20),
            "random",
        ),
    }
    found = {
        title: partial(dscomb.exact, errors, learner=learner)
        for title, (errors, learner) in sets.items()
    }
    return found | {
        "`knn_ccv`, 100,000 × 5": partial(dscomb.knn_ccv, *workloads.features(100_000, 5))
    }


if __name__ == "__main__":
    print_setup()
    for errors in (
        workloads.stumps(20, 1),
        workloads.stumps(200, 1, 0.1),
        workloads.noisy_matrix(40, 4),
        lines(20),
    ):
        dscomb.exact(errors)
    with dask.config.set(scheduler="synchronous"):
        model_sets()
    stumps()
    small_matrices()
    in_python(jobs())
