"""Groups of objects that a partition keeps together, and classes that it splits in proportion."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dscomb.data.cells import as_array, check_order, show
from dscomb.kernels.jit import Integers

Kind = Literal["groups", "strata"]


def how_partitioned(kind: Kind | None) -> str:
    return {"groups": "by group", "strata": "by class", None: "uniformly"}[kind]


@dataclass(frozen=True, eq=False)
class Scheme:
    """Object i has the label `names[codes[i]]`. The names are in the order of first occurrence."""

    kind: Kind
    codes: Integers
    names: pd.Index

    @property
    def labels(self) -> pd.Index:
        return self.names.take(self.codes)

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.codes)


def as_scheme(kind: Kind, labels: Any, objects: pd.Index | None = None) -> Scheme:
    """From one label for each object."""
    is_indexed = isinstance(labels, pd.Series | pd.Index)
    values = labels if is_indexed else np.asarray(as_array(labels))
    if values.ndim != 1 or (objects is not None and len(values) != len(objects)):
        wanted = "objects" if objects is None else f"{len(objects):,} objects"
        raise ValueError(
            f"`{kind}` must hold one label for each of the {wanted}; its shape is {values.shape}."
        )
    objects = pd.RangeIndex(len(values)) if objects is None else objects
    check_order(labels, kind, objects, "the matrix")
    codes, names = pd.factorize(values)
    for missing in objects[codes < 0][:1]:
        raise ValueError(f"Object {show(missing)} has no label in `{kind}`.")
    return Scheme(kind, codes, pd.Index(names))
