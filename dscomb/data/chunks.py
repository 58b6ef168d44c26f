"""The rows of a store, chunk by chunk, in either encoding; docs/store-format.md specifies them."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import xxhash
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec

from dscomb.data.cluster import Check
from dscomb.data.drafts import EMPTY_GROUP, METADATA, Draft, read_metadata
from dscomb.data.places import Place
from dscomb.data.rows import (
    CHUNK_BYTES,
    BitRows,
    Block,
    MadeRows,
    digest_arrays,
    join,
    overlaps,
    read_block,
)
from dscomb.data.tasks import Lazy, compute, constant, task
from dscomb.kernels.bits import n_words
from dscomb.kernels.flips import Flips
from dscomb.kernels.jit import Words

FORMAT_VERSION = 3
HASHES: dict[int, Callable[..., Any]] = {  # by version
    1: hashlib.sha256,
    2: xxhash.xxh3_128,
    3: xxhash.xxh3_128,
}
CODECS = (ZstdCodec(level=1), Crc32cCodec())
# Zarr would skip a chunk of zeros, and then a lost chunk could not be told from it.
_KEEP_ZEROS: Any = {"write_empty_chunks": True}

_WORD_CODECS = (ZstdCodec(level=-1), Crc32cCodec())  # twice as quick to read, on dense bits


class DamagedStoreError(OSError, ValueError):
    """A store does not hold what was written."""


@contextmanager
def reading(store: Place, part: str) -> Iterator[None]:
    """Blame the store unless it is out of reach; Zarr and its codecs raise errors of many kinds."""
    try:
        with store.access("read"):
            yield
    except Exception as error:
        is_lost = isinstance(error, FileNotFoundError | NotADirectoryError)
        if isinstance(error, MemoryError | OSError) and not is_lost:
            raise
        raise DamagedStoreError(f"The store {store} is damaged in {part}: {error}") from error


def expect(found: str, recorded: str) -> None:
    if found != recorded:
        raise ValueError("its checksum differs, so it was lost or changed after it was written.")


def encoded(files: Mapping[str, Any], folder: str = "") -> dict[str, bytes]:
    """What Zarr wrote to a dictionary. Its own stores neither flush nor upload in one piece."""
    return {folder + name: content.to_bytes() for name, content in files.items()}


def write_array(draft: Draft[Any], name: str, values: NDArray[Any], chunks: Any = "auto") -> None:
    files: dict[str, Any] = {}
    zarr.create_array(files, data=values, chunks=chunks, compressors=CODECS, config=_KEEP_ZEROS)
    draft.write(encoded(files, f"{name}/"))


def _create_words(files: dict[str, Any], n_rows: int, n_bits: int, chunk_rows: int) -> Any:
    shape, chunks = ((n, n_words(n_bits)) for n in (n_rows, chunk_rows))
    return zarr.create_array(
        files, shape=shape, chunks=chunks, dtype="<u8", compressors=_WORD_CODECS, config=_KEEP_ZEROS
    )


def _write_words(draft: Draft[Any], layout: tuple[int, int, int], start: int, words: Words) -> str:
    files: dict[str, Any] = {}
    _create_words(files, *layout)[start : start + len(words)] = words
    if start:  # the first chunk brings the metadata
        del files[METADATA]
    draft.write(encoded(files, "words/"))
    return digest_arrays(words)


def _write_packed(draft: Lazy[Draft[Any]], rows: BitRows) -> dict[str, Any]:
    layout = rows.n_rows, rows.n_bits, rows.chunk_rows
    writes = [
        task(_write_words, draft, layout, index * rows.chunk_rows, chunk)
        for index, chunk in enumerate(rows.chunks)
    ]
    digests = compute(writes, "Writing", writes=True)
    return {"encoding": "packed", "chunk_rows": rows.chunk_rows, "chunks": digests}


def _write_run(draft: Draft[Any], index: int, flips: Flips) -> tuple[str, tuple[int, int]]:
    parts = [flips.first.view(np.uint32), np.diff(flips.ends), flips.objects]
    values = np.concatenate(parts, dtype=np.uint32, casting="unsafe")
    write_array(draft, f"flips/{index}", values, values.shape)
    return digest_arrays(values), (len(flips), len(flips.objects))


def _write_flips(draft: Lazy[Draft[Any]], rows: BitRows) -> dict[str, Any]:
    writes = [
        task(_write_run, draft, index, task(read_block, rows.reader, *run))
        for index, run in enumerate(rows.runs(CHUNK_BYTES))
    ]
    digests, sizes = zip(*compute(writes, "Writing", writes=True), strict=True)
    return {"encoding": "flips", "chunk_sizes": sizes, "chunks": digests}


def write_rows(draft: Draft[Any], rows: BitRows) -> dict[str, Any]:
    """Write the chunks, and give their part of the manifest."""
    if rows.flip_chunks:
        draft.write({f"flips/{METADATA}": json.dumps(EMPTY_GROUP).encode()})
    write = _write_flips if rows.flip_chunks else _write_packed
    written = write(constant(draft, draft.check), rows)
    return written | {"n_rows": rows.n_rows, "n_bits": rows.n_bits}


def open_array(place: Place, metadata: dict[str, Any]) -> Any:
    """Without a request, so that reading a chunk takes just one."""
    return zarr.Array.from_dict(place.for_zarr(), metadata)


def _read_chunk(
    folder: Place, metadata: dict[str, Any], version: int, manifest: Mapping[str, Any], index: int
) -> Block:
    def checked(values: NDArray[Any]) -> NDArray[Any]:
        expect(digest_arrays(values, new_hash=HASHES[version]), manifest["chunks"][index])
        return values

    if manifest["encoding"] == "packed":
        return checked(open_array(folder, metadata).blocks[index])
    n_bits, (n_rows, n_flips) = manifest["n_bits"], manifest["chunk_sizes"][index]
    n_halves = 2 * n_words(n_bits)
    shape = [n_halves + n_rows - 1 + n_flips]  # all that sets this array apart from the first
    grid = {"name": "regular", "configuration": {"chunk_shape": shape}}
    array = open_array(folder / str(index), metadata | {"shape": shape, "chunk_grid": grid})
    first, steps, objects = np.split(checked(array[:]), [n_halves, n_halves + n_rows - 1])
    ends = np.append(0, steps.cumsum(dtype=np.int64))
    # Kernels use these as addresses.
    if (len(ends), ends[-1]) != (n_rows, len(objects)) or objects.max(initial=0) >= n_bits:
        raise ValueError("its flips do not fit its shape.")
    return Flips(first.view(np.uint64), ends, objects.view(np.int32))


def _read_rows(
    store: Place, read_chunk: Callable[[int], Block], starts: list[int], start: int, stop: int
) -> Block:
    parts = []
    for index, rows in overlaps(starts, start, stop):
        with reading(store, f"chunk {index}"):
            chunk = read_chunk(index)
        parts.append(chunk[rows])
    return join(parts)


def open_rows(
    store: Place, folder: Place, version: int, manifest: Mapping[str, Any], check: Check
) -> BitRows:
    """Check that every chunk is in the store's `folder`. Contents are checked as they are read."""
    n_rows, n_chunks = manifest["n_rows"], len(manifest["chunks"])
    if sizes := manifest.get("chunk_sizes", ()):
        folder, first_array, chunk_name = folder / "flips", folder / "flips/0", "{}/c/0"
        starts = [0, *accumulate(size for size, _ in sizes)]
    else:
        folder, first_array, chunk_name = folder / "words", folder / "words", "c/{}/0"
        starts = list(range(0, n_rows, manifest["chunk_rows"]))
    with reading(store, "its chunks"):
        n_found = len({*folder.walk()} & {*map(chunk_name.format, range(n_chunks))})
        if n_found != n_chunks:
            raise ValueError(f"some are missing; it has {n_found} of {n_chunks}.")
        read_chunk = partial(_read_chunk, folder, read_metadata(first_array), version, manifest)
    read = partial(_read_rows, store, read_chunk, starts)
    shape = n_rows, manifest["n_bits"], manifest.get("chunk_rows"), sizes
    return MadeRows(read, *shape, digests=manifest["chunks"], check=check)
