"""scikit-learn classifiers that choose by combinatorial measures of overfitting."""

from dscomb.learners.comboost import ComBoostClassifier
from dscomb.learners.prototypes import PrototypeClassifier
from dscomb.learners.rules import RuleEnsembleClassifier
from dscomb.learners.tree import OverfittingTreeClassifier

__all__ = [
    "ComBoostClassifier",
    "OverfittingTreeClassifier",
    "PrototypeClassifier",
    "RuleEnsembleClassifier",
]
