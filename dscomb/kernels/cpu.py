"""What the CPU that numba compiles for can do."""

from numba.core.registry import cpu_target

# numba's own target, so NUMBA_CPU_NAME and NUMBA_CPU_FEATURES are honoured. It also keys the cache.
_, CPU_NAME, _features = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = frozenset(name[1:] for name in _features.split(",") if name.startswith("+"))

VECTOR_BYTES = 64 if "avx512bw" in _FEATURES else 32 if "avx2" in _FEATURES else 16
HAS_VECTOR_POPCOUNT = "avx512vpopcntdq" in _FEATURES
HAS_WIDE_SHUFFLE = VECTOR_BYTES > 16
