"""The rows of a store, chunk by chunk, in either encoding; docs/store-format.md specifies them."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec

from dscomb.data.rows import CHUNK_BYTES, BitRows, Block, MadeRows, join, read_block
from dscomb.data.tasks import compute, task
from dscomb.kernels.bits import n_words
from dscomb.kernels.flips import Flips
from dscomb.kernels.jit import Words

FORMAT_VERSION = 2
HASHES: dict[int, Callable[..., Any]] = {1: hashlib.sha256, 2: xxhash.xxh3_128}  # by version
CODECS = (ZstdCodec(level=1), Crc32cCodec())
# Zarr would skip a chunk of zeros, and then a lost chunk could not be told from it.
KEEP_ZEROS: Any = {"write_empty_chunks": True}

_WORD_CODECS = (ZstdCodec(level=-1), Crc32cCodec())  # twice as quick to read, on dense bits


class DamagedStoreError(OSError, ValueError):
    """A store does not hold what was written."""


@contextmanager
def reading(path: Path, part: str) -> Iterator[None]:
    """Blame the store for whatever goes wrong; Zarr and its codecs raise errors of many kinds."""
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:
        raise DamagedStoreError(f"The store {path} is damaged in {part}: {error}") from error


def expect(found: str, recorded: str) -> None:
    if found != recorded:
        raise ValueError("its checksum differs, so it was lost or changed after it was written.")


def _digest(values: NDArray[Any], version: int = FORMAT_VERSION) -> str:
    little_endian = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    return str(HASHES[version](little_endian.data).hexdigest())


def _write_words(path: Path, start: int, words: Words) -> str:
    array = zarr.open_array(path / "words", mode="r+").with_config(KEEP_ZEROS)
    array[start : start + len(words)] = words
    return _digest(words)


def _write_packed(path: Path, rows: BitRows) -> dict[str, Any]:
    shape, chunks = ((n, n_words(rows.n_bits)) for n in (rows.n_rows, rows.chunk_rows))
    zarr.create_array(
        path / "words", shape=shape, chunks=chunks, dtype="<u8", compressors=_WORD_CODECS
    )
    writes = [
        task(_write_words, path, index * rows.chunk_rows, chunk)
        for index, chunk in enumerate(rows.chunks)
    ]
    digests = compute(writes, "Writing")
    return {"encoding": "packed", "chunk_rows": rows.chunk_rows, "chunks": digests}


def _write_run(path: Path, index: int, flips: Flips) -> tuple[str, tuple[int, int]]:
    parts = [flips.first.view(np.uint32), np.diff(flips.ends), flips.objects]
    values = np.concatenate(parts, dtype=np.uint32, casting="unsafe")
    place = path / "flips" / str(index)
    zarr.create_array(
        place, data=values, chunks=values.shape, compressors=CODECS, config=KEEP_ZEROS
    )
    return _digest(values), (len(flips), len(flips.objects))


def _write_flips(path: Path, rows: BitRows) -> dict[str, Any]:
    zarr.create_group(path / "flips")
    writes = [
        task(_write_run, path, index, task(read_block, rows.reader, *run))
        for index, run in enumerate(rows.runs(CHUNK_BYTES))
    ]
    digests, sizes = zip(*compute(writes, "Writing"), strict=True)
    return {"encoding": "flips", "chunk_sizes": sizes, "chunks": digests}


def write_rows(path: Path, rows: BitRows) -> dict[str, Any]:
    """Write the chunks into the group at `path`, and give their part of the manifest."""
    written = _write_flips(path, rows) if rows.flip_chunks else _write_packed(path, rows)
    return written | {"n_rows": rows.n_rows, "n_bits": rows.n_bits}


def _read_chunk(path: Path, version: int, manifest: Mapping[str, Any], index: int) -> Block:
    is_packed = manifest["encoding"] == "packed"
    name, block = ("words", index) if is_packed else (f"flips/{index}", 0)
    values = np.asarray(zarr.open_array(path / name, mode="r").blocks[block])
    expect(_digest(values, version), manifest["chunks"][index])
    if is_packed:
        return values
    n_bits, (n_rows, _) = manifest["n_bits"], manifest["chunk_sizes"][index]
    n_halves = 2 * n_words(n_bits)
    first, steps, objects = np.split(values, [n_halves, n_halves + n_rows - 1])
    ends = np.append(0, steps.cumsum(dtype=np.int64))
    # Kernels use these as addresses.
    if (len(ends), ends[-1]) != (n_rows, len(objects)) or objects.max(initial=0) >= n_bits:
        raise ValueError("its flips do not fit its shape.")
    return Flips(first.view(np.uint64), ends, objects.view(np.int32))


def _read_rows(
    path: Path, read_chunk: Callable[[int], Block], starts: list[int], start: int, stop: int
) -> Block:
    parts = []
    for index in range(bisect_right(starts, start) - 1, bisect_left(starts, stop)):
        with reading(path, f"chunk {index}"):
            chunk = read_chunk(index)
        parts.append(chunk[max(0, start - starts[index]) : stop - starts[index]])
    return join(parts)


def open_rows(path: Path, version: int, manifest: Mapping[str, Any]) -> BitRows:
    """Check that every chunk is there. Contents are checked as they are read."""
    n_rows, n_chunks = manifest["n_rows"], len(manifest["chunks"])
    if sizes := manifest.get("chunk_sizes", ()):
        arrays = [f"flips/{index}" for index in range(n_chunks)]
        starts = [0, *accumulate(size for size, _ in sizes)]
    else:
        arrays, starts = ["words"], list(range(0, n_rows, manifest["chunk_rows"]))
    with reading(path, "its chunks"):
        n_found = sum(zarr.open_array(path / name, mode="r").nchunks_initialized for name in arrays)
        if n_found != n_chunks:
            raise ValueError(f"some are missing; it has {n_found} of {n_chunks}.")
    read = partial(_read_rows, path, partial(_read_chunk, path, version, manifest), starts)
    shape = n_rows, manifest["n_bits"], manifest.get("chunk_rows"), sizes
    return MadeRows(read, *shape, digests=manifest["chunks"])
