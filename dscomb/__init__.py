"""The best of D classifiers was picked on a sample: how much worse will it do on unseen objects?"""

from importlib import import_module
from typing import TYPE_CHECKING

from dscomb._version import __version__

if TYPE_CHECKING:
    from dscomb import clusters, families, learners
    from dscomb.data.matrix import ErrorMatrix
    from dscomb.data.opening import open_zarr
    from dscomb.data.partitions import Partitions
    from dscomb.data.tasks import progress
    from dscomb.methods.graph import sc_graph
    from dscomb.methods.isotonic import isotonic_ccv
    from dscomb.methods.neighbours import knn_ccv
    from dscomb.methods.observable import observable_bound
    from dscomb.methods.pac_bayes import pac_bayes_bound
    from dscomb.methods.public import bound, estimate, exact
    from dscomb.methods.rademacher import rademacher
    from dscomb.methods.refit import estimate_refit
    from dscomb.methods.rule_bounds import rule_bound
    from dscomb.methods.walk_bounds import walk_bound
    from dscomb.methods.walks import random_walk
    from dscomb.readers.logs import read_logs
    from dscomb.readers.matrices import read_table
    from dscomb.studies.comparison import compare
    from dscomb.studies.plots import plot
    from dscomb.studies.reports.page import report_html
    from dscomb.studies.reports.public import GroupWarning, report
    from dscomb.studies.reports.text import report_text

# Imported on first use, so that `dscomb --help` loads no numerical library.
_HOMES = {
    "ErrorMatrix": "data.matrix",
    "GroupWarning": "studies.reports.public",
    "Partitions": "data.partitions",
    "bound": "methods.public",
    "compare": "studies.comparison",
    "estimate": "methods.public",
    "estimate_refit": "methods.refit",
    "exact": "methods.public",
    "isotonic_ccv": "methods.isotonic",
    "knn_ccv": "methods.neighbours",
    "observable_bound": "methods.observable",
    "open_zarr": "data.opening",
    "pac_bayes_bound": "methods.pac_bayes",
    "plot": "studies.plots",
    "progress": "data.tasks",
    "rademacher": "methods.rademacher",
    "random_walk": "methods.walks",
    "read_logs": "readers.logs",
    "read_table": "readers.matrices",
    "report": "studies.reports.public",
    "report_html": "studies.reports.page",
    "report_text": "studies.reports.text",
    "rule_bound": "methods.rule_bounds",
    "sc_graph": "methods.graph",
    "walk_bound": "methods.walk_bounds",
}

__all__ = [
    "ErrorMatrix",
    "GroupWarning",
    "Partitions",
    "__version__",
    "bound",
    "clusters",
    "compare",
    "estimate",
    "estimate_refit",
    "exact",
    "families",
    "isotonic_ccv",
    "knn_ccv",
    "learners",
    "observable_bound",
    "open_zarr",
    "pac_bayes_bound",
    "plot",
    "progress",
    "rademacher",
    "random_walk",
    "read_logs",
    "read_table",
    "report",
    "report_html",
    "report_text",
    "rule_bound",
    "sc_graph",
    "walk_bound",
]


def __getattr__(name: str) -> object:
    if name in ("clusters", "families", "learners"):
        return import_module(f"dscomb.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'dscomb' has no attribute {name!r}")
    return getattr(import_module(f"dscomb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
