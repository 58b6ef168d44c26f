"""Writing results as Zarr, netCDF, CSV or JSON."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dscomb.data.outputs import drafting, free_path
from dscomb.data.places import PathLike, as_place

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_zarr(result: xr.Dataset) -> dict[str, bytes]:
    from zarr.storage import MemoryStore  # zarr is slow to import

    from dscomb.data.chunks import CODECS, encoded

    files: dict[str, Any] = {}
    encoding = {name: {"compressors": CODECS} for name in result.variables}
    store: Any = MemoryStore(files)
    result.to_zarr(store, mode="w-", consolidated=False, encoding=encoding, write_empty_chunks=True)
    # The group's own metadata last, since without it nothing opens.
    return encoded(dict(sorted(files.items(), key=lambda file: "/" not in file[0])))


def _as_netcdf(result: xr.Dataset) -> bytes:
    return bytes(result.to_netcdf(engine="h5netcdf"))


def _as_csv(result: xr.Dataset) -> bytes:
    """One row for each number, with everything that says what it is."""
    frames = []
    for name, variable in result.data_vars.items():
        frame = variable.to_dataframe("value").reset_index().dropna(subset="value")
        # Nullable integers, so that counts stay whole where another variable lacks the column.
        whole = dict.fromkeys(frame.select_dtypes("integer").columns, "Int64")
        own_kind = {"kind": variable.attrs["kind"]} if "kind" in variable.attrs else {}
        frames.append(frame.astype(whole).assign(variable=str(name), **own_kind))
    table = pd.concat(frames)
    # A spreadsheet would run a name that looks like a formula.
    table["dataset"] = ["'" + n if n.startswith(_FORMULA_STARTS) else n for n in table["dataset"]]
    order = ["variable", "dataset", "approach", "kind", "eps", "eta", "layer", "draw", "value"]
    order = [name for name in order if name in table] + [
        name for name in table.columns if name not in order
    ]
    return table[order].assign(**result.attrs).to_csv(index=False).encode()


def _as_json(result: xr.Dataset) -> bytes:
    """The layout of `Dataset.to_dict`, with null for what JSON cannot hold."""
    document = result.to_dict()
    for group, variables in [("data_vars", result.data_vars), ("coords", result.coords)]:
        for name, variable in variables.items():
            if (values := variable.to_numpy()).dtype.kind == "f":
                finite = np.where(np.isfinite(values), values, np.array(None))
                document[group][name]["data"] = finite.tolist()
    return json.dumps(document, allow_nan=False).encode()


_FILE_FORMATS = {".nc": _as_netcdf, ".csv": _as_csv, ".json": _as_json}


def result_writer(destination: PathLike, *, overwrite: bool) -> Callable[[xr.Dataset], None]:
    """A function that saves a result. A bad destination is refused now, before any work."""
    suffix, suffixes = Path(as_place(destination).name).suffix.lower(), [".zarr", *_FILE_FORMATS]
    if suffix not in suffixes:
        raise ValueError(f"The name of the output {destination} must end in {', '.join(suffixes)}.")
    free_path(destination, overwrite=overwrite, is_file=suffix in _FILE_FORMATS)

    def save(result: xr.Dataset) -> None:
        if suffix in _FILE_FORMATS:
            content = _FILE_FORMATS[suffix](result)
            free_path(destination, overwrite=overwrite, is_file=True).write(content)
        else:
            with drafting(destination, overwrite=overwrite) as draft:
                draft.write(_as_zarr(result))

    return save
