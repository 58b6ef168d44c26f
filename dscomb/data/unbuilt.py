"""A family that has a law, but no cells that could be listed."""

from typing import Never

import pandas as pd

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.rows import BitRows


class UnbuiltMatrix(ErrorMatrix):
    """Whatever asks for its cells gets a `ValueError` that gives the `reason`."""

    def __init__(self, n_objects: int, n_classifiers: int, name: str, reason: str) -> None:
        self._shape, self._reason = (n_objects, n_classifiers), reason
        self.name, self.objects = str(name), pd.RangeIndex(n_objects)

    def _refuse(self) -> Never:
        raise ValueError(f"The matrix of {self.name} cannot be built: {self._reason}")

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def bits(self) -> BitRows:  # type: ignore[override]
        self._refuse()

    @property
    def classifiers(self) -> pd.Index:
        self._refuse()
