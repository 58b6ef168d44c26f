"""Pictures of results."""

from dscomb.studies.plots.public import panels, plot, plot_writer

__all__ = ["panels", "plot", "plot_writer"]
