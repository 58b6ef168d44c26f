"""The branch and block methods in plain Python integers, as peers. Laws map (m, s) to a fraction.

A polynomial is a list of coefficients of y, the chance that a step lies in test.
"""

from collections import Counter
from fractions import Fraction
from itertools import combinations_with_replacement, product
from math import comb, factorial, lcm, prod


def times(a: dict, b: dict, most: int) -> Counter:
    out = Counter()
    for u, x in a.items():
        for v, y in b.items():
            if u + v <= most:
                out[u + v] += x * y
    return out


def power(a: dict, n: int, most: int) -> dict:
    out = {0: 1}
    for _ in range(n):
        out = times(out, a, most)
    return out


def add(total: Counter, a: dict, factor: int | Fraction = 1) -> None:
    for u, x in a.items():
        total[u] += factor * x


def summed(group: list[dict], h: int, T: int, K: int) -> list[Counter]:
    layers = [Counter({0: 1})]
    for _ in range(h):
        new = [Counter() for _ in range(min(len(layers) + len(group) - 1, T + 1))]
        for (e, a), (j, b) in product(enumerate(layers), enumerate(group)):
            add(new[min(e + j, T)], times(a, b, K))
        layers = new
    return layers


def run(t: int, H: int) -> dict:
    return {t: 1, t + 1: -1} if t < H else {H: 1}


def pessimistic(h: int, w: int, H: int, T: int, K: int) -> tuple[list[Counter], int]:
    below = [{}, *(power({0: 1, j + 1: -1}, w, K) for j in range(H)), {0: 1}]
    group = [Counter(each) for each in below[1:]]
    for g, lower in zip(group, below, strict=False):
        add(g, lower, -1)
    return summed([{u: x for u, x in g.items() if x} for g in group], h, T, K), 1


def random_box(h: int, H: int, K: int) -> tuple[list[Counter], int]:
    scale, group = lcm(*range(1, H + 2)), [Counter() for _ in range(H + 1)]
    for j, g in enumerate(group):
        for t in range(j, H + 1):
            add(g, run(t, H), scale // (1 + t))
    return summed(group, h, h * H, K), scale**h


def random_cut(h: int, H: int, T: int, K: int) -> tuple[list[Counter], int]:
    layers = [Counter() for _ in range(T + 1)]
    for runs in combinations_with_replacement(range(H + 1), h):
        ties, weight = {0: 1}, {0: factorial(h) // prod(map(factorial, Counter(runs).values()))}
        for t in runs:
            ties = times(ties, dict.fromkeys(range(t + 1), 1), T)
            weight = times(weight, run(t, H), K)
        total = sum(ties.values())
        for e, count in ties.items():
            add(layers[e], weight, Fraction(count, total))
    return layers, 1


def lattice(w: int, L: int, m0: int, h: int, H: int, T: int, learner: str) -> dict:
    l, law = L // 2, {}
    K = min(L - l, h * w * H)
    if learner == "pessimistic":
        layers, scale = pessimistic(h, w, H, T, K)
    else:
        layers, scale = random_box(h, H, K) if h * H <= T else random_cut(h, H, T, K)
    whole = scale * comb(L, l)
    for s in range(m0 + 1):
        ways = [comb(L - m0 - u, l - s) for u in range(K + 1)]
        for e, layer in enumerate(layers):
            law[m0 + e, s] = Fraction(
                comb(m0, s) * sum(x * ways[u] for u, x in layer.items()), whole
            )
    return law


def blocks(sizes: list[int], profiles: list[tuple[int, ...]]) -> dict:
    """For the random learner."""
    L, law = sum(sizes), Counter()
    rows = [[comb(n, i) for i in range(n + 1)] for n in sizes]
    for head in product(*(range(n + 1) for n in sizes[:-1])):
        if not 0 <= (last := L // 2 - sum(head)) <= sizes[-1]:
            continue
        trains = (*head, last)
        tests = [n - i for n, i in zip(sizes, trains, strict=True)]
        errors = [sum(max(0, e - f) for e, f in zip(each, tests, strict=True)) for each in profiles]
        s, ties = min(errors), Counter()
        for each, found in zip(profiles, errors, strict=True):
            if found == s:
                triples = zip(each, trains, tests, strict=True)
                ties[sum(each)] += prod(
                    comb(f, e) if e <= f else comb(i, e - f) for e, i, f in triples
                )
        weight, total = prod(row[i] for row, i in zip(rows, trains, strict=True)), ties.total()
        for m, count in ties.items():
            law[m, s] += Fraction(weight * count, total)
    whole = comb(L, L // 2)
    return {cell: mass / whole for cell, mass in law.items()}
