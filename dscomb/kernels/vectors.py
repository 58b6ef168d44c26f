"""A thin layer over LLVM's IR, for the loops that numba would not vectorise well by itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from dscomb.kernels import cpu
from dscomb.kernels.jit import inner

Value = Any  # an llvmlite value; llvmlite ships no types

_CACHE_LINE = 64


def vector(bits: int, lanes: int) -> Any:
    """The type of `lanes` integers of `bits` bits each."""
    return ir.VectorType(ir.IntType(bits), lanes)


@inner
def aligned_zeros(n_bytes: int) -> NDArray[np.uint8]:
    """Bytes that start on a cache line, so that no vector load straddles two."""
    raw = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    start = -np.int64(raw.ctypes.data) % _CACHE_LINE
    return raw[start : start + n_bytes]


class Code(ir.IRBuilder):  # type: ignore[misc]
    """An IR builder with the few compound steps that the kernels share."""

    def offset(self, array: Value, *indices: Value | int) -> Value:
        """The address of the element whose flat index is the sum of `indices`."""
        for index in indices:
            array = self.gep(array, [ir.IntType(64)(index) if isinstance(index, int) else index])
        return array

    def read(self, kind: Any, array: Value, *indices: Value | int) -> Value:
        address = self.bitcast(self.offset(array, *indices), kind.as_pointer())
        return self.load(address, align=1, typ=kind)

    def write(self, value: Value, array: Value, *indices: Value | int) -> None:
        address = self.bitcast(self.offset(array, *indices), value.type.as_pointer())
        self.store(value, address, align=1)

    def times(self, value: Value, factor: int) -> Value:
        return self.mul(value, value.type(factor))

    def permute(self, value: Value, order: Sequence[int]) -> Value:
        return self.shuffle_vector(value, value, vector(32, len(order))(list(order)))

    def broadcast(self, scalar: Value, lanes: int) -> Value:
        single = ir.VectorType(scalar.type, 1)(ir.Undefined)
        return self.permute(self.insert_element(single, scalar, ir.IntType(32)(0)), [0] * lanes)

    def llvm(self, name: str, *arguments: Value) -> Value:
        """Call an LLVM intrinsic whose result has the type of its first argument."""
        signature = ir.FunctionType(arguments[0].type, [value.type for value in arguments])
        return self.call(cgutils.get_or_insert_function(self.module, signature, name), arguments)

    def lanewise(self, name: str, *arguments: Value) -> Value:
        """Call one of LLVM's portable intrinsics, such as `ctpop`, on vectors."""
        kind = arguments[0].type
        return self.llvm(f"llvm.{name}.v{kind.count}i{kind.element.width}", *arguments)

    def multiply_add(self, a: Value, b: Value, c: Value) -> Value:
        """a * b + c on vectors of floats, fused where the CPU can."""
        return self.llvm(f"llvm.fmuladd.v{a.type.count}f64", a, b, c)

    def majority(self, a: Value, b: Value, c: Value) -> Value:
        """Bit by bit, on whole vectors of half words."""
        if cpu.VECTOR_BYTES == 64:  # one instruction; LLVM does not find it in the form below
            return self.llvm("llvm.x86.avx512.pternlog.d.512", a, b, c, ir.IntType(32)(0xE8))
        return self.or_(self.and_(a, self.xor(b, c)), self.and_(b, c))

    def lane_bits(self, flags: Value) -> Value:
        """A vector of at most 64 truth values as the bits of one word."""
        return self.zext(self.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))

    def prefetch(self, array: Value, *indices: Value | int) -> None:
        byte_pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [byte_pointer, number, number, number])
        function = self.module.declare_intrinsic("llvm.prefetch", [byte_pointer], signature)
        address = self.bitcast(self.offset(array, *indices), byte_pointer)
        self.call(function, [address, number(0), number(3), number(1)])  # read, keep, data

    def variable(self, initial: Value) -> Value:
        """A mutable slot, which LLVM keeps in a register."""
        return cgutils.alloca_once_value(self, initial)

    def increase(self, slot: Value, amount: Value) -> None:
        self.store(self.add(self.load(slot), amount), slot)

    @contextmanager
    def loop(self, count: Value) -> Iterator[Value]:
        with cgutils.for_range(self, count) as loop:
            yield loop.index


def vector_code(emit: Callable[..., Value | None]) -> Callable[..., Any]:
    """Turn `emit(code, *arguments)` into a function that kernels can call, inlined.

    Arrays arrive as pointers to their first element and numbers as int64. The result is a uint64.
    """

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Value:
        code = Code(builder.block)
        arguments = [
            context.make_array(kind)(context, code, value).data
            if isinstance(kind, types.Array)
            else context.cast(code, value, kind, types.int64)
            for kind, value in zip(
                signature.args[0], cgutils.unpack_tuple(code, packed[0]), strict=True
            )
        ]
        result = emit(code, *arguments)
        builder.position_at_end(code.block)
        return ir.IntType(64)(0) if result is None else result

    def type_call(_: Any, *kinds: Any) -> Any:
        return types.uint64(types.StarArgTuple.from_types(kinds)), generate

    function: Callable[..., Any] = intrinsic(type_call)
    return function


@vector_code
def popcount(code: Code, word: Value) -> Value:
    return code.ctpop(word)


@vector_code
def lowest_bit(code: Code, word: Value) -> Value:
    """The position of the lowest set bit of a word that is not zero."""
    return code.cttz(word, ir.IntType(1)(1))
