"""scikit-learn classifiers that choose by combinatorial measures of overfitting."""

from dscomb.learners.prototypes import PrototypeClassifier
from dscomb.learners.rules import RuleEnsembleClassifier
from dscomb.learners.tree import OverfittingTreeClassifier

__all__ = ["OverfittingTreeClassifier", "PrototypeClassifier", "RuleEnsembleClassifier"]
