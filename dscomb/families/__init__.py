"""Sets of classifiers, made from data."""

from dscomb.families._stumps import stumps

__all__ = ["stumps"]
