"""The points that linear classifiers separate, as the user meant them."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import qr

from dscomb.data.arguments import whole_number
from dscomb.data.cells import as_grid
from dscomb.data.features import as_points, is_greater_class
from dscomb.data.spaces import Space
from dscomb.kernels.bits import merge_equal, pack, take_bits
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.linear_moves import Arrangement, Rays
from dscomb.kernels.logistic import fit_logistic
from dscomb.methods.graph_parts import are_first

MAX_FEATURES = 1024
NO_PENALTY = 1e-8  # keeps the weights of a separable sample finite

_EPS = float(np.finfo(float).eps)
_ROUNDINGS = 16  # that a value may have been through
_MOST_DIGITS = 15
_MOST_NOISE, _SHAKE = 1e-9, 1e-12
_MOST_EXTENDED = 32  # features, for which a product in extended precision is quick


def _decimal_steps(values: Floats) -> Floats | None:
    for digits in range(_MOST_DIGITS + 1):
        steps = np.round(values * 10.0**digits)
        if np.abs(steps[[0, -1]]).max() > (10.0**_MOST_DIGITS / 100 if digits else 2**52):
            break
        if (steps / 10.0**digits == values).all():
            return np.asarray(steps - steps[0])
    return None


def _even_steps(values: Floats) -> Floats | None:
    span, n_steps = values[-1] - values[0], 1
    shares, slack = (values - values[0]) / span, 4 * _EPS * np.abs(values[[0, -1]]).max() / span
    most = int((4 * slack) ** -0.5)  # finer fractions are not told apart
    while n_steps <= most:
        steps = np.round(shares * n_steps)
        strays = shares[np.abs(shares - steps / n_steps) > slack]
        if not len(strays):
            return steps if np.diff(steps).all() else None
        finer = math.lcm(n_steps, Fraction(strays[0]).limit_denominator(most).denominator)
        n_steps = finer if finer > n_steps else most + 1
    return None


def on_grid(column: Floats) -> Floats:
    """Whole numbers in place of decimals, or of evenly spaced values that rounding has moved.

    Floats would bend a line such as (0.1, 0.3), (0.2, 0.5), (0.3, 0.7).
    """
    values, places = np.unique(column, return_inverse=True)
    if len(values) == 1:
        return np.zeros(len(column))
    for find in (_decimal_steps, _even_steps):
        if (steps := find(values)) is not None:
            return steps[places]
    return column


def _unit_rows(rows: Floats) -> Floats:
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _centred(points: Floats) -> tuple[Floats, Floats, Floats]:
    """The points less their median, that median, and a scale that no outlier decides."""
    medians = np.quantile(points, 0.5, axis=0, method="lower")
    offsets = points - medians
    scales = [np.median(np.abs(own[own != 0])) if own.any() else 1.0 for own in offsets.T]
    return offsets, medians, np.array(scales)


def independent_columns(points: Floats) -> Integers:
    """All but those that, within rounding error, are affine functions of the others."""
    offsets, medians, scales = _centred(points)
    rows = _unit_rows(np.column_stack([offsets / (scales + np.abs(medians)), np.ones(len(points))]))
    constant = rows[:, -1] / np.linalg.norm(rows[:, -1])
    triangle, order = qr(
        rows[:, :-1] - np.outer(constant, constant @ rows[:, :-1]), mode="r", pivoting=True
    )
    noise = _ROUNDINGS * _EPS * math.sqrt(points.size)
    rank = np.count_nonzero(np.abs(np.diag(triangle)) > noise)
    return np.asarray(np.sort(order[:rank]))


class Start(NamedTuple):
    key: Words
    weights: Floats  # on the coordinates of the rays


@dataclass(frozen=True, eq=False)
class Points:
    """Objects, with equal ones merged into *sites*."""

    coordinates: Floats  # by site
    firsts: Integers  # an object of each site
    sites: Integers  # by object
    is_positive: NDArray[np.bool_]

    @classmethod
    def merge(cls, coordinates: Floats, is_positive: NDArray[np.bool_]) -> Points:
        twins = merge_equal(np.ascontiguousarray(coordinates + 0.0).view(np.uint64))[0]
        is_first = are_first(twins)
        sites = (is_first.cumsum() - 1)[twins]
        return cls(coordinates[is_first], np.flatnonzero(is_first), sites, is_positive)

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.sites)

    @cached_property
    def gains(self) -> Integers:
        """The errors that each site adds by turning positive."""
        positives = np.bincount(self.sites[self.is_positive], minlength=len(self.sizes))
        return self.sizes - 2 * positives

    @property
    def seconds(self) -> float:
        """About how long one core takes to find all neighbours of a classifier."""
        n_sites, d = self.coordinates.shape
        return float((n_sites + 64) * (d + 1) ** 2 * max(1, d * d / 32) / 2**28)

    def errors_of(self, keys: Words) -> Words:
        """Packed error vectors, from a bit for each site that is called positive."""
        are_objects = len(self.sites) == len(self.firsts)
        return (keys if are_objects else take_bits(keys, self.sites)) ^ pack(self.is_positive[None])

    @cached_property
    def _boxed(self) -> Floats:
        """Each coordinate spans 1 and has mean 0, as in the authors' walks. A constant follows."""
        spans = np.ptp(self.coordinates, axis=0)
        centred = self.coordinates - self.coordinates.mean(axis=0)
        return np.column_stack([centred / np.where(spans, spans, 1), np.ones(len(centred))])

    @cached_property
    def rays(self) -> Rays:
        return Rays.of(self._boxed, self.gains)

    def arrangement(self) -> Arrangement:
        """Scaling a site, and any linear map, keep the family. These spread the normals evenly."""
        kind = np.longdouble if self.coordinates.shape[1] <= _MOST_EXTENDED else np.float64
        offsets, _, scales = _centred(self.coordinates.astype(kind))
        rows = _unit_rows(np.column_stack([offsets / scales, np.ones(len(offsets))]))
        _, spreads, axes = np.linalg.svd(rows.astype(float), full_matrices=False)
        stretched = float(np.finfo(kind).eps) * spreads[0] / spreads[-1]
        noise = min(_ROUNDINGS * (_EPS + stretched), _MOST_NOISE)
        normals = _unit_rows(rows @ (axes.T / spreads)).astype(float)
        shaken = normals + np.random.default_rng(0).normal(0, _SHAKE, normals.shape)
        subsets = [math.log(math.comb(len(rows) - 1, size)) for size in range(len(spreads))]
        return Arrangement(
            normals.T.copy(),
            self.gains,
            self.sizes,
            float(noise),
            shaken.T.copy(),
            np.logaddexp.accumulate(subsets),
            int(self.is_positive.sum()),
        )

    def start(self, scores: Floats | None = None) -> Start:
        """The classifier that calls the objects with positive scores positive, if those are affine
        in the coordinates. By default that of logistic regression.
        """
        boxed = self._boxed
        if scores is None:
            signed = boxed[self.sites] * np.where(self.is_positive, 1, -1)[:, None]
            weights = fit_logistic(signed, NO_PENALTY)
        else:
            weights = np.linalg.lstsq(boxed, scores[self.firsts])[0]
        found, noise = boxed @ weights, _MOST_NOISE / 1000 * np.abs(weights).sum()
        if (np.abs(found) <= noise).any():  # a site on the boundary is negative
            weights[-1] -= found[found > noise].min(initial=max(noise * 1e9, 1e-100)) / 2
        weights /= np.abs(weights).max()
        return Start(pack((boxed @ weights > 0)[None])[0], weights)

    def space(
        self, name: str, objects: pd.Index, family: Any, scores: Floats | None = None
    ) -> Space:
        key, place = self.start(scores)
        return Space(name, objects, family, key, self.errors_of, self.seconds, self.rays, place)


class Sample(NamedTuple):
    given: Floats
    objects: pd.Index
    features: pd.Index  # those that the points keep
    points: Points


def as_sample(X: Any, y: Any) -> Sample:
    given, labels = as_points(X, y, "linear classifiers")
    whole_number(given.shape[1], "the number of features", 1, MAX_FEATURES)
    grid = as_grid(X, "X", ("object", "feature"))
    coordinates = np.column_stack([on_grid(column) for column in given.T])
    kept = independent_columns(coordinates)
    points = Points.merge(coordinates[:, kept], is_greater_class(labels, "linear classifiers"))
    return Sample(given, grid.rows, grid.columns[kept], points)
