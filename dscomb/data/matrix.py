"""The binary error matrix."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dscomb.data.arguments import MAX_CLASSIFIERS, MAX_OBJECTS, whole_number
from dscomb.data.cells import (
    Cells,
    Grid,
    Meaning,
    as_grid,
    as_labels,
    binary,
    binary_rule,
    check_threshold,
    class_rule,
    foreign_to,
    pack_columns,
    reaching,
)
from dscomb.data.growth import Growth
from dscomb.data.places import PathLike
from dscomb.data.routes import OwnLaw
from dscomb.data.rows import BitRows, TakenRows
from dscomb.data.schemes import Kind, Scheme, as_scheme
from dscomb.data.spaces import Space
from dscomb.data.text import amount

_AXES = ("object", "classifier")


def check_shape(n_objects: int, n_classifiers: int) -> None:
    if n_objects > MAX_OBJECTS or n_classifiers > MAX_CLASSIFIERS:
        raise ValueError(
            f"A matrix of {n_objects:,} objects and {n_classifiers:,} classifiers is past the "
            f"limits of {MAX_OBJECTS:,} and {MAX_CLASSIFIERS:,}."
        )


def _mistakes(
    y: Cells, classes: frozenset[Any], cells: Cells, rows: slice
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The meaning of predictions."""
    codes, seen = pd.factorize(cells.ravel())
    foreign = map(foreign_to(classes), seen.tolist())
    bad = np.array([*foreign, True])[codes].reshape(cells.shape)  # code -1 is a missing cell
    return bad if bad.any() else cells != y[rows, None], bad


class ErrorMatrix:
    """Which of D classifiers errs on which of L objects: L x D, compact and lazy.

    Build one with `from_errors`, `from_correct`, `from_predictions`, `from_search`,
    `dscomb.read_table` or a function of `dscomb.families`. It keeps your columns, their order and
    their labels. Methods count equal columns once. A family also sets `growth`, its size on any
    number of objects, and `own_law`, if its exact law needs no cells.

    Examples
    --------
    >>> errors = ErrorMatrix.from_correct([[1, 1], [1, 0], [0, 0]], name="toy")
    >>> errors
    <ErrorMatrix 'toy': 3 objects x 2 classifiers>
    >>> errors.take([1]).to_numpy()
    array([[False,  True]])
    """

    growth: Growth | None = None
    own_law: OwnLaw | None = None
    scheme: Scheme | None = None
    notes: tuple[str, ...] = ()
    is_part = False

    def __init__(
        self,
        bits: BitRows,
        name: str | None = None,
        objects: pd.Index | None = None,
        classifiers: pd.Index | Callable[[], pd.Index] | None = None,
    ) -> None:
        check_shape(bits.n_bits, bits.n_rows)
        self.bits = bits  # one row for each classifier
        self.name = None if name is None else str(name)
        self.objects = pd.RangeIndex(bits.n_bits) if objects is None else objects
        self._classifiers = pd.RangeIndex(bits.n_rows) if classifiers is None else classifiers

    @classmethod
    def _from_grid(cls, grid: Grid, meaning: Meaning, rule: str, name: str | None) -> ErrorMatrix:
        check_shape(*grid.values.shape)
        return cls(pack_columns(grid, meaning, rule), name, grid.rows, grid.columns)

    @classmethod
    def _from_marks(
        cls, a: Any, error: int, name: str | None, threshold: float | None
    ) -> ErrorMatrix:
        grid = as_grid(a, "a", _AXES)
        if threshold is None:
            rule = f"{binary_rule(error)}. Other numbers need a `threshold`"
            return cls._from_grid(grid, partial(binary, error), rule, name)
        meaning = partial(reaching, check_threshold(threshold), error)
        return cls._from_grid(grid, meaning, "a threshold needs a number there", name)

    @classmethod
    def from_errors(
        cls, a: Any, name: str | None = None, *, threshold: float | None = None
    ) -> ErrorMatrix:
        """From an L x D numpy, pandas, xarray or dask array in which 1 is an error.

        With a `threshold`, the cells are losses, and one at or above it is an error.
        """
        return cls._from_marks(a, 1, name, threshold)

    @classmethod
    def from_correct(
        cls, a: Any, name: str | None = None, *, threshold: float | None = None
    ) -> ErrorMatrix:
        """From an L x D numpy, pandas, xarray or dask array in which 1 is a correct answer.

        With a `threshold`, the cells are scores, and one at or above it is correct.
        """
        return cls._from_marks(a, 0, name, threshold)

    @classmethod
    def from_predictions(cls, p: Any, y: Any, name: str | None = None) -> ErrorMatrix:
        """From L x D predicted classes `p` and the L true ones `y`."""
        grid = as_grid(p, "p", _AXES)
        labels = as_labels(y, grid, "p")
        meaning = partial(_mistakes, labels, frozenset(pd.unique(labels).tolist()))
        return cls._from_grid(grid, meaning, class_rule(labels[:1].tolist()[0]), name)

    @classmethod
    def from_search(
        cls,
        search: Any,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        name: str | None = None,
        params: Mapping[str, Any] | None = None,
        loss: Callable[[Any, Any, Any], Any] | None = None,
        threshold: float | None = None,
    ) -> ErrorMatrix:
        """From a scikit-learn search: the out-of-fold errors of each of its candidates.

        A search keeps nothing for single items, so each candidate is refitted on each fold, on the
        active Dask scheduler. The matrix's `notes` say where it differs from the search.

        Parameters
        ----------
        search : GridSearchCV, RandomizedSearchCV or a halving search
            Fitted or not, and left unchanged. Its `cv` must test each item equally often.
        X, y, groups
            As for ``search.fit``. The matrix carries the groups.
        params : mapping, optional
            For the estimator's ``fit``, such as ``{"sample_weight": weights}``.
        loss : function of a fitted model, X and y, optional
            A number for each item. By default 1 for a wrong class, or a regressor's absolute error.
        threshold : float, optional
            A loss at or above it is an error. Losses other than 0 and 1 need it.

        Examples
        --------
        >>> from sklearn.model_selection import GridSearchCV
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=2)
        >>> x = np.arange(20)
        >>> ErrorMatrix.from_search(search, x[:, None], x % 3 == 0).classifiers.tolist()
        ['n_neighbors=1', 'n_neighbors=3']
        """
        from dscomb.data.searches import out_of_fold  # scikit-learn is slow to import

        found = out_of_fold(search, X, y, groups, dict(params or {}), loss, threshold)
        return (
            cls.from_errors(found.errors, name).with_groups(found.groups).with_notes(*found.notes)
        )

    @property
    def shape(self) -> tuple[int, int]:
        """(L, D): the numbers of objects and of classifiers."""
        return self.bits.n_bits, self.bits.n_rows

    @cached_property
    def classifiers(self) -> pd.Index:
        """The labels of the columns. Those of the rows are `objects`."""
        return self._classifiers() if callable(self._classifiers) else self._classifiers

    def to_numpy(self) -> NDArray[np.bool_]:
        """The L x D array, True for an error."""
        return self.bits.to_numpy().T

    def take(self, rows: ArrayLike | slice) -> ErrorMatrix:
        """The same classifiers on some objects, given by positions, a boolean mask or a slice."""
        index = rows if isinstance(rows, slice) else np.asarray(rows)
        try:
            positions = np.arange(self.shape[0])[index]
        except IndexError as error:
            raise ValueError(f"`rows` must select among {self.shape[0]:,} rows: {error}.") from None
        if positions.ndim != 1 or not len(positions):
            raise ValueError("`rows` must be one-dimensional, and select one row at least.")
        bits = TakenRows(self.bits, positions)
        taken = self._with(bits=bits, objects=self.objects[positions], own_law=None)
        if self.scheme is None:
            return taken
        return taken._with(scheme=as_scheme(self.scheme.kind, self.scheme.labels[positions]))

    def _with(self, **changes: Any) -> ErrorMatrix:
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def rechunk(self, classifiers: int) -> ErrorMatrix:
        """The same matrix with at most so many classifiers a chunk. Results do not depend on it."""
        return self._with(bits=self.bits.rechunk(whole_number(classifiers, "classifiers", 1)))

    def with_growth(self, growth: Growth | None) -> ErrorMatrix:
        """The same matrix, as part of a family that has this size on any objects."""
        return self._with(growth=growth)

    def with_own_law(self, own_law: OwnLaw) -> ErrorMatrix:
        """The same matrix, as a family for which `dscomb.exact` need not read the cells."""
        return self._with(own_law=own_law)

    def _with_scheme(self, kind: Kind, labels: Any) -> ErrorMatrix:
        return self._with(scheme=None if labels is None else as_scheme(kind, labels, self.objects))

    def with_groups(self, groups: Any) -> ErrorMatrix:
        """The same matrix, whose partitions keep objects with equal labels on one side.

        `estimate` and `report` then split by group, and bounds and exact values are refused. This
        replaces any earlier groups or classes, and None removes them.
        """
        return self._with_scheme("groups", groups)

    def with_strata(self, strata: Any) -> ErrorMatrix:
        """As `with_groups`, but partitions split the objects of each label in proportion."""
        return self._with_scheme("strata", strata)

    def with_notes(self, *notes: str) -> ErrorMatrix:
        """The same matrix, with more sentences on how it was made. A report repeats them."""
        return self._with(notes=(*self.notes, *notes))

    def as_part(self, note: str) -> ErrorMatrix:
        """The same matrix, whose results say that they cover only this part of its family."""
        return self._with(is_part=True).with_notes(note)

    def to_zarr(self, store: PathLike, *, overwrite: bool = False) -> None:
        """Write a folder or ``s3://`` URL for `dscomb.open_zarr`, whole or not at all.

        `overwrite` replaces an earlier dscomb store.
        """
        from dscomb.data.store import Stored, write  # zarr is slow to import

        labels = {"objects": self.objects, "classifiers": self.classifiers}
        optional = {
            "growth": self.growth and self.growth.weights,
            "id_column": isinstance(self.objects.name, str) and self.objects.name,
            "notes": self.notes,
            "part": self.is_part,
            "scheme": self.scheme and self.scheme.kind,
        }
        details = {"name": self.name} | {key: value for key, value in optional.items() if value}
        if self.scheme:
            labels["scheme"] = self.scheme.labels
        write(store, Stored("errors", self.bits, details, labels), overwrite=overwrite)

    def __repr__(self) -> str:
        name = "" if self.name is None else f" {self.name!r}"
        L, D = self.shape
        return f"<ErrorMatrix{name}: {L} objects x {amount(D, '')} classifiers>"


def as_matrix(errors: object) -> ErrorMatrix:
    """Refuse a bare array: whether its 1 is an error or a correct answer is never guessed."""
    if isinstance(errors, Space):
        raise ValueError(
            "A space has no matrix. Sample one with dscomb.random_walk, or use dscomb.walk_bound."
        )
    if not isinstance(errors, ErrorMatrix):
        raise ValueError(
            f"Expected an ErrorMatrix, not {type(errors).__name__}. Wrap an array with "
            "ErrorMatrix.from_errors (1 = error) or ErrorMatrix.from_correct (1 = correct)."
        )
    return errors
