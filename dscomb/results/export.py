"""Writing results as Zarr, netCDF, CSV or JSON."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dscomb.data.outputs import drafting, free_path
from dscomb.data.places import PathLike, as_place

Writer = Callable[[xr.Dataset], None]

_FORMULA_STARTS = ("=", "+", "-", "@")
_FIRST_COLUMNS = ("variable", "dataset", "approach", "counted", "classifier", "kind")
_NEXT_COLUMNS = (
    "eps",
    "eta",
    "layer",
    "draw",
    "n_models",
    "train_share",
    "n_neighbors",
    "rank",
    "wedge",
    "value",
)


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


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that looks like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return "'" + cell if is_formula else cell


def _as_csv(result: xr.Dataset) -> bytes:
    """One row for each value, with everything that says what it is."""
    frames = []
    for name, variable in result.data_vars.items():
        frame = variable.to_dataframe("value").reset_index().dropna(subset="value")
        # Nullable integers, so that counts stay whole where another variable lacks the column.
        whole = dict.fromkeys(frame.select_dtypes("integer").columns, "Int64")
        frame = frame.astype(whole | {"value": object})
        own_kind = {"kind": variable.attrs["kind"]} if "kind" in variable.attrs else {}
        frames.append(frame.assign(variable=str(name), **own_kind))
    table = pd.concat(frames, ignore_index=True)
    for name in table.select_dtypes(exclude="number").columns:
        table[name] = pd.Series(list(map(_as_text, table[name])), dtype=object)
    order = [name for name in _FIRST_COLUMNS + _NEXT_COLUMNS if name in table]
    order += [name for name in table.columns if name not in order]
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


def _suffix(destination: PathLike, allowed: Collection[str]) -> str:
    if (suffix := Path(as_place(destination).name).suffix.lower()) not in allowed:
        raise ValueError(f"The name of the output {destination} must end in {', '.join(allowed)}.")
    return suffix


def file_writer[T](
    destination: PathLike, formats: Mapping[str, Callable[[T], bytes]], *, overwrite: bool
) -> Callable[[T], None]:
    """A function that saves a result. A bad destination is refused now, before any work."""
    encode = formats[_suffix(destination, formats)]
    free_path(destination, overwrite=overwrite, is_file=True)

    def save(result: T) -> None:
        content = encode(result)
        free_path(destination, overwrite=overwrite, is_file=True).write(content)

    return save


def result_writer(destination: PathLike, *, overwrite: bool) -> Writer:
    """As `file_writer`, for the numbers."""
    if _suffix(destination, [".zarr", *_FILE_FORMATS]) != ".zarr":
        return file_writer(destination, _FILE_FORMATS, overwrite=overwrite)
    free_path(destination, overwrite=overwrite)

    def save(result: xr.Dataset) -> None:
        with drafting(destination, overwrite=overwrite) as draft:
            draft.write(_as_zarr(result))

    return save
