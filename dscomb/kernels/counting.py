"""Train errors of a tile of classifiers on a block of partitions, one partition a vector lane.

Two kernels do the innermost count; docs/performance.md explains both.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from dscomb.kernels import cpu
from dscomb.kernels.jit import kernel
from dscomb.kernels.vectors import Code, Value, aligned_zeros, vector, vector_code

KERNELS = ("popcount", "table")
KERNEL = "table" if cpu.HAS_WIDE_SHUFFLE and not cpu.HAS_VECTOR_POPCOUNT else "popcount"

LANES = 128  # partitions in a block
TILE = 32  # classifiers in a tile: its counts fill half of a 32 kB L1 cache

_POPCOUNT_ROWS = 4
_POPCOUNT_VECTORS = 4 if cpu.VECTOR_BYTES == 64 else 2
_POPCOUNT_LANES = _POPCOUNT_VECTORS * cpu.VECTOR_BYTES // 4
_POPCOUNT_SPAN = 32  # half words between two visits to the counts

_TABLE_VECTORS = min(4, LANES // cpu.VECTOR_BYTES)
_TABLE_LANES = _TABLE_VECTORS * cpu.VECTOR_BYTES
_TABLE_SPAN = 63  # groups of 4 objects whose sum still fits a byte

# Row p holds, for each train pattern of 4 objects, the train errors of two classifiers, one in
# each half of a byte. The halves of p are their error patterns.
_PATTERNS = np.arange(256, dtype=np.uint8)[:, None] & (17 * np.arange(16, dtype=np.uint8))
_TABLES = np.bitwise_count(_PATTERNS & 15) + 16 * np.bitwise_count(_PATTERNS >> 4)


class Workspace(NamedTuple):
    """The classifiers in a kernel's layout, and its scratch arrays."""

    use_table: bool
    rows: NDArray[np.uint8]  # a classifier's words, or the table numbers of a pair of them
    tables: NDArray[np.uint8]
    halves: NDArray[np.uint32]  # the train masks, as [half word, lane]
    nibbles: NDArray[np.uint8]  # the same, as [group, lane]
    counts: NDArray[np.int32]  # the result, as [classifier of the tile, lane]


def workspace(words: NDArray[np.uint64]) -> Workspace:
    """Lay packed classifiers out for the kernel in use."""
    n_bytes = 8 * words.shape[1]
    rows = np.zeros((len(words) + -len(words) % _POPCOUNT_ROWS, n_bytes), np.uint8)
    rows.view(np.uint64)[: len(words)] = words
    use_table = KERNEL == "table"
    if use_table:
        first, second = rows[::2], rows[1::2]
        rows = np.zeros((len(first), 2 * n_bytes + -2 * n_bytes % 3), np.uint8)
        rows[:, :n_bytes] = first & 0x0F | second * 16
        rows[:, n_bytes : 2 * n_bytes] = first // 16 | second & 0xF0
    tables = aligned_zeros(_TABLES.size, np.uint8)
    tables[:] = _TABLES.ravel()
    return Workspace(
        use_table,
        rows,
        tables,
        aligned_zeros(n_bytes // 4 * LANES, np.uint32),
        aligned_zeros(use_table * rows.shape[1] * LANES, np.uint8),
        aligned_zeros(TILE * LANES, np.int32),
    )


def _deposit(code: Code, sums: dict[int, Value], counts: Value, start: Value) -> None:
    """Write sums at their offsets in `counts`; after the first span of objects, add them."""
    with code.if_else(code.icmp_signed("==", start, start.type(0))) as (first, later):
        with first:
            for at, total in sums.items():
                code.write(total, counts, at)
        with later:
            for at, total in sums.items():
                code.write(code.add(total, code.read(total.type, counts, at)), counts, at)


@vector_code
def _count_by_popcount(
    code: Code,
    rows: Value,
    row_at: Value,
    row_bytes: Value,
    halves: Value,
    lane: Value,
    start: Value,
    stop: Value,
    counts: Value,
    counts_at: Value,
) -> None:
    """Count over half words `start` to `stop`, for a register tile of classifiers and lanes."""
    width = cpu.VECTOR_BYTES // 4
    kind = vector(32, width)
    cells = [(r, v) for r in range(_POPCOUNT_ROWS) for v in range(_POPCOUNT_VECTORS)]
    totals = {cell: code.variable(kind(0)) for cell in cells}
    with code.loop(code.sub(stop, start)) as step:
        half = code.add(start, step)
        for r, v in cells:
            errors = code.read(
                kind.element, rows, row_at, code.times(row_bytes, r), code.times(half, 4)
            )
            train = code.read(kind, halves, code.times(half, LANES), lane, v * width)
            both = code.and_(code.broadcast(errors, width), train)
            code.increase(totals[r, v], code.lanewise("ctpop", both))
    sums = {r * LANES + v * width: code.load(totals[r, v]) for r, v in cells}
    _deposit(code, sums, code.offset(counts, counts_at, lane), start)


def _look_up(code: Code, table: Value, indices: Value) -> Value:
    """`table[indices]`, lane by lane, in a table of 16 bytes."""
    width = indices.type.count
    if cpu.HAS_WIDE_SHUFFLE:
        name = "llvm.x86.avx512.pshuf.b.512" if width == 64 else "llvm.x86.avx2.pshuf.b"
        return code.llvm(name, code.permute(table, [i % 16 for i in range(width)]), indices)
    found = indices
    for lane in map(ir.IntType(32), range(width)):
        entry = code.extract_element(table, code.extract_element(indices, lane))
        found = code.insert_element(found, entry, lane)
    return found


@vector_code
def _count_by_table(
    code: Code,
    rows: Value,
    row_at: Value,
    tables: Value,
    nibbles: Value,
    lane: Value,
    start: Value,
    stop: Value,
    counts: Value,
    counts_at: Value,
) -> None:
    """Count over groups `start` to `stop`, for a pair of classifiers and a few vectors of lanes."""
    width = cpu.VECTOR_BYTES
    kind, wide = vector(8, width), vector(16, width // 2)

    def shift(operation: Value, value: Value, bits: int) -> Value:
        return code.bitcast(operation(code.bitcast(value, wide), wide(bits)), kind)

    direct = [code.variable(kind(0)) for _ in range(_TABLE_VECTORS)]
    shifted = [code.variable(kind(0)) for _ in range(_TABLE_VECTORS)]
    with code.loop(code.udiv(code.sub(stop, start), start.type(3))) as step:
        group = code.add(start, code.times(step, 3))  # three counts of at most 4 fit half a byte
        numbers = [code.read(kind.element, rows, row_at, group, g) for g in range(3)]
        three = [
            code.read(vector(8, 16), tables, code.times(code.zext(number, start.type), 16))
            for number in numbers
        ]
        masks = code.offset(nibbles, lane, code.times(group, LANES))
        for v in range(_TABLE_VECTORS):
            a, b, c = (
                _look_up(code, table, code.read(kind, masks, g * LANES + v * width))
                for g, table in enumerate(three)
            )
            both = code.add(code.add(a, b), c)
            code.increase(direct[v], both)
            code.increase(shifted[v], shift(code.lshr, both, 4))
    sums = {}
    for v in range(_TABLE_VECTORS):
        # With f and g the two classifiers' counts, modulo 256: direct = f + 16 g, and shifted = g,
        # plus 16 f of the next lane if the lane is even. The low half of direct is that of f.
        total = code.load(direct[v])
        second = code.sub(code.load(shifted[v]), shift(code.lshr, code.times(total, 16), 8))
        first = code.sub(total, code.times(second, 16))
        for r, count in enumerate([first, second]):
            sums[r * LANES + v * width] = code.zext(count, vector(32, width))
    _deposit(code, sums, code.offset(counts, counts_at, lane), start)


@kernel
def load_partitions(space: Workspace, masks: NDArray[np.uint32], first: int, n_lanes: int) -> None:
    """Put partitions `first` to `first + n_lanes` into the lanes."""
    n_halves = masks.shape[1]
    halves = space.halves.reshape(n_halves, LANES)
    for start in range(0, n_halves, 16):
        for lane in range(n_lanes):
            for half in range(np.uint64(start), np.uint64(min(start + 16, n_halves))):
                halves[half, lane] = masks[np.uint64(first + lane), half]
    if space.use_table:
        nibbles = space.nibbles.reshape(-1, LANES)
        for byte in range(4 * n_halves):
            bits = np.uint32(8 * (byte % 4))
            for lane in range(LANES):
                eight = np.uint8(halves[byte // 4, lane] >> bits)
                nibbles[byte, lane] = eight & 15
                nibbles[byte + 4 * n_halves, lane] = eight >> 4


@kernel
def count_tile(space: Workspace, first: int, n_rows: int, n_lanes: int) -> None:
    """Fill `space.counts` for classifiers `first` to `first + n_rows` and the loaded lanes."""
    rows, counts, row_bytes = space.rows, space.counts, space.rows.shape[1]
    if space.use_table:
        for start in range(0, row_bytes, _TABLE_SPAN):
            stop = min(start + _TABLE_SPAN, row_bytes)
            for lane in range(0, n_lanes, _TABLE_LANES):
                for row in range(0, n_rows, 2):
                    at = (first + row) // 2 * row_bytes
                    _count_by_table(
                        rows,
                        at,
                        space.tables,
                        space.nibbles,
                        lane,
                        start,
                        stop,
                        counts,
                        row * LANES,
                    )
    else:
        for start in range(0, row_bytes // 4, _POPCOUNT_SPAN):
            stop = min(start + _POPCOUNT_SPAN, row_bytes // 4)
            for lane in range(0, n_lanes, _POPCOUNT_LANES):
                for row in range(0, n_rows, _POPCOUNT_ROWS):
                    at = (first + row) * row_bytes
                    _count_by_popcount(
                        rows, at, row_bytes, space.halves, lane, start, stop, counts, row * LANES
                    )
