"""Sets of classifiers, made from data or from a few numbers."""

from dscomb.families._conjunctions import conjunction_space, conjunctions
from dscomb.families._linear import linear, linear_neighbours, linear_space
from dscomb.families._stumps import stumps
from dscomb.families.model_sets.named import (
    ball,
    interval,
    layer,
    monotone_chain,
    monotone_lattice,
    pair,
    pencil,
    single,
    unimodal_chain,
    unimodal_lattice,
    unit_neighbourhood,
)
from dscomb.families.model_sets.subsets import mean_over_subsets, random_subset

__all__ = [
    "ball",
    "conjunction_space",
    "conjunctions",
    "interval",
    "layer",
    "linear",
    "linear_neighbours",
    "linear_space",
    "mean_over_subsets",
    "monotone_chain",
    "monotone_lattice",
    "pair",
    "pencil",
    "random_subset",
    "single",
    "stumps",
    "unimodal_chain",
    "unimodal_lattice",
    "unit_neighbourhood",
]
