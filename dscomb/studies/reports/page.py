"""A report as one HTML page that needs no other file, no network and no script."""

import base64

import jinja2
import xarray as xr

from dscomb.data.places import PathLike
from dscomb.results.export import Writer, file_writer
from dscomb.studies.plots import panels
from dscomb.studies.reports.story import Story, each_dataset

_MOST_ROWS = 1000


def _pictures(one: xr.Dataset) -> list[tuple[str, str, str]]:
    """As images, in which a browser runs and loads nothing."""
    return [
        (title, description, "data:image/svg+xml;base64," + base64.b64encode(svg).decode())
        for title, description, svg in panels(one)
    ]


def report_html(result: xr.Dataset) -> str:
    """The result of `dscomb.report` as a self-contained page with plots. Save it as UTF-8."""
    parts = [(Story(one), _pictures(one)) for one in each_dataset(result)]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    version = result.attrs["dscomb_version"]
    return templates.get_template("page.html").render(parts=parts, most=_MOST_ROWS, version=version)


def page_writer(destination: PathLike, *, overwrite: bool) -> Writer:
    formats = dict.fromkeys([".html", ".htm"], lambda result: report_html(result).encode())
    return file_writer(destination, formats, overwrite=overwrite)
