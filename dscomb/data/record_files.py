"""The files of a checkpoint; docs/long-runs.md specifies them. Reading one never runs code."""

import dataclasses
import io
from collections.abc import Callable
from typing import Any

import msgpack
import numpy as np
import pyarrow as pa
import xxhash

from dscomb.data.places import Place

_ARRAY = 0  # a MessagePack extension type, which holds a .npy file
_DIGEST_BYTES = 16


class LostRecordError(OSError):
    """A record that was listed is damaged, or is gone."""


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        np.save(file := io.BytesIO(), value, allow_pickle=False)
        return msgpack.ExtType(_ARRAY, file.getvalue())
    if isinstance(value, np.generic):
        return value.item()
    return [getattr(value, field.name) for field in dataclasses.fields(value)]


def _array(_: int, data: bytes) -> Any:
    return np.load(io.BytesIO(data), allow_pickle=False)


def _digest(place: Place, body: bytes) -> bytes:
    """Of the name too, so that one record cannot pass for another."""
    return xxhash.xxh3_128_digest(place.name.encode() + body)


def save[T](place: Place, function: Callable[..., T], *arguments: Any) -> T:
    """Call the function and record its value: numbers, arrays, tuples, dicts and dataclasses."""
    value = function(*arguments)
    body = pa.compress(msgpack.packb(value, default=_plain), "zstd", asbytes=True)
    place.write(_digest(place, body) + body)
    return value


def load[T](place: Place, rebuild: Callable[[Any], T] | None) -> T:
    """`rebuild` gets the value with plain tuples in place of named ones and dataclasses."""
    try:
        data = place.read()
    except FileNotFoundError:
        data = b""
    digest, body = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
    if digest != _digest(place, body):
        place.delete()
        raise LostRecordError(f"The checkpoint's record {place} is damaged or missing.")
    packed = pa.input_stream(pa.py_buffer(body), compression="zstd").read()
    value: T = msgpack.unpackb(packed, ext_hook=_array, use_list=False, strict_map_key=False)
    return rebuild(value) if rebuild else value
