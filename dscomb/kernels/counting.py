"""Train errors of a tile of classifiers on a block of partitions, one partition a vector lane.

Two kernels do the innermost count; docs/performance.md explains both.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from dscomb.kernels import cpu
from dscomb.kernels.jit import Words, kernel, plain
from dscomb.kernels.vectors import Code, Value, aligned_zeros, popcount, vector, vector_code

KERNELS = ("popcount", "table")
KERNEL = "table" if cpu.HAS_WIDE_SHUFFLE and not cpu.HAS_VECTOR_POPCOUNT else "popcount"

LANES = 128  # partitions in a block
TILE = 32  # classifiers in a tile: its counts fill half of a 32 kB L1 cache

_POPCOUNT_ROWS = 4
_POPCOUNT_VECTORS = 4 if cpu.VECTOR_BYTES == 64 else 2
_POPCOUNT_LANES = _POPCOUNT_VECTORS * cpu.VECTOR_BYTES // 4
_POPCOUNT_SPAN = 32  # words between two visits to the counts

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
    rows: NDArray[np.uint8]  # a classifier's half words, or the table numbers of a pair of them
    counts: NDArray[np.int32]  # the result, as [classifier of the tile, lane]
    halves: NDArray[np.uint32]  # the train masks, as [half word, lane]
    # For the popcount kernel:
    row_unions: NDArray[np.int32]
    lane_overlaps: NDArray[np.int32]
    # For the table kernel:
    tables: NDArray[np.uint8]
    nibbles: NDArray[np.uint8]  # the train masks, as [group, lane]


@kernel
def _lay_out_halves(words: Words, rows: Words, unions: NDArray[np.int32]) -> None:
    half = np.uint64(32)
    for row in range(len(words)):
        union = np.uint64(0)
        for word in range(words.shape[1]):
            both = words[row, word]
            rows[row, word] = both ^ both << half
            union += popcount((both | both << half) >> half)
        unions[row] = union


@kernel
def _lay_out_pairs(octets: NDArray[np.uint8], rows: NDArray[np.uint8]) -> None:
    for pair in range(len(rows)):
        first, second = octets[2 * pair], octets[min(2 * pair + 1, len(octets) - 1)]
        low, high = rows[pair], rows[pair, len(first) :]
        for byte in range(len(first)):
            low[byte] = first[byte] & 0x0F | second[byte] << 4
        for byte in range(len(first)):
            high[byte] = first[byte] >> 4 | second[byte] & 0xF0


def workspace(words: Words) -> Workspace:
    """Lay packed classifiers out for the kernel in use."""
    words, n_bytes = plain(words, np.uint64), 8 * words.shape[1]
    use_table = KERNEL == "table"
    unions = np.zeros(len(words) + -len(words) % _POPCOUNT_ROWS, np.int32)
    if use_table:
        rows = np.zeros((-(-len(words) // 2), 2 * n_bytes + -2 * n_bytes % 3), np.uint8)
        _lay_out_pairs(words.view(np.uint8), rows)
    else:
        rows = np.zeros((len(unions), n_bytes), np.uint8)
        _lay_out_halves(words, rows.view(np.uint64), unions)
    tables = aligned_zeros(_TABLES.size, np.uint8)
    tables[:] = _TABLES.ravel()
    return Workspace(
        use_table,
        rows,
        aligned_zeros(TILE * LANES, np.int32),
        aligned_zeros(n_bytes // 4 * LANES, np.uint32),
        unions,
        aligned_zeros(LANES, np.int32),
        tables,
        aligned_zeros(use_table * rows.shape[1] * LANES, np.uint8),
    )


def _deposit(
    code: Code, sums: dict[int, Value], counts: Value, start: Value, initial: Callable[[int], Value]
) -> None:
    """Add sums at their offsets in `counts`, which before the first span hold `initial(offset)`."""
    with code.if_else(code.icmp_signed("==", start, start.type(0))) as (first, later):
        with first:
            for at, total in sums.items():
                code.write(code.add(total, initial(at)), counts, at)
        with later:
            for at, total in sums.items():
                code.write(code.add(total, code.read(total.type, counts, at)), counts, at)


def _majority(code: Code, a: Value, b: Value, c: Value) -> Value:
    if cpu.VECTOR_BYTES == 64:  # one instruction; LLVM does not find it in the form below
        return code.llvm("llvm.x86.avx512.pternlog.d.512", a, b, c, ir.IntType(32)(0xE8))
    return code.or_(code.and_(a, code.or_(b, c)), code.and_(b, c))


@vector_code
def _count_by_popcount(
    code: Code,
    rows: Value,
    row_bytes: Value,
    row_unions: Value,
    row: Value,
    halves: Value,
    lane_overlaps: Value,
    lane: Value,
    start: Value,
    stop: Value,
    counts: Value,
    counts_at: Value,
) -> None:
    """Count over words `start` to `stop`, for a register tile of classifiers and lanes.

    One popcount serves both halves of a word, errors a, b and train objects x, y, because
    |a & x| + |b & y| = |a | b| + |x & y| - |majority(a ^ x, a ^ b, ~(x ^ y))|,
    and only the last term depends on both the classifier and the partition.
    """
    width = cpu.VECTOR_BYTES // 4
    kind = vector(32, width)
    cells = [(r, v * width) for r in range(_POPCOUNT_ROWS) for v in range(_POPCOUNT_VECTORS)]
    totals = {cell: code.variable(kind(0)) for cell in cells}

    def spread(array: Value, *indices: Value | int) -> Value:
        return code.broadcast(code.read(kind.element, array, *indices), width)

    with code.loop(code.sub(stop, start)) as step:
        word = code.add(start, step)
        errors = code.offset(rows, code.mul(row, row_bytes), code.times(word, 8))
        train = code.offset(halves, code.times(word, 2 * LANES), lane)
        for r, v in cells:
            a, differ = (spread(errors, code.times(row_bytes, r), at) for at in (0, 4))
            x, agree = (code.read(kind, train, v, at) for at in (0, LANES))
            votes = _majority(code, code.xor(a, x), differ, agree)
            code.increase(totals[r, v], code.neg(code.lanewise("ctpop", votes)))

    def initial(at: int) -> Value:
        overlaps = code.read(kind, lane_overlaps, lane, at % LANES)
        return code.add(overlaps, spread(row_unions, row, at // LANES))

    sums = {r * LANES + v: code.load(totals[r, v]) for r, v in cells}
    _deposit(code, sums, code.offset(counts, counts_at, lane), start, initial)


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
    _deposit(code, sums, code.offset(counts, counts_at, lane), start, lambda at: sums[at].type(0))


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
    else:
        overlaps = space.lane_overlaps
        overlaps[:] = 0
        for half in range(0, n_halves, 2):
            x, y = halves[half], halves[half + 1]
            for lane in range(n_lanes):
                overlaps[lane] += popcount(x[lane] & y[lane])
                y[lane] = ~(x[lane] ^ y[lane])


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
        for start in range(0, row_bytes // 8, _POPCOUNT_SPAN):
            stop = min(start + _POPCOUNT_SPAN, row_bytes // 8)
            for lane in range(0, n_lanes, _POPCOUNT_LANES):
                for row in range(0, n_rows, _POPCOUNT_ROWS):
                    _count_by_popcount(
                        rows, row_bytes, space.row_unions, first + row,
                        space.halves, space.lane_overlaps, lane,
                        start, stop, counts, row * LANES,
                    )  # fmt: skip
