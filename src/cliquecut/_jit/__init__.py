"""How kernels are compiled. Every use of Numba's private parts is in this package.

Kernels run without the GIL and without Numba's reference counting, so they cannot allocate and must
return scalars only. Indices are cast with `u32` where it spares the test for negative ones.

Under NUMBA_DISABLE_JIT=1 the package imports, and whatever needs a kernel raises `JitDisabled`.
"""

from numba import cloudpickle  # Numba's own copy, which pickles a function by its code

from cliquecut._jit._any_dtype import as_bytes, gather_numbers, number_at, row_numbers
from cliquecut._jit._cache import cache_folder
from cliquecut._jit._compiling import (
    Array,
    JitDisabled,
    JitSettings,
    address_of,
    by_type,
    f64,
    helper,
    i64,
    is_overloaded,
    kernel,
    require_jit,
    return_type,
    settings_of,
    subroutine,
    u32,
    watch_compiler,
)
from cliquecut._jit._fingerprint import fingerprint, is_library, names_in
from cliquecut._jit._intrinsics import (
    bits_float,
    call_address,
    float_bits,
    intrinsic,
    least,
    multiply_add,
    read_only,
    smaller,
    trailing_zeros,
)
from cliquecut._jit._notice import is_watched, silence_notice
from cliquecut._jit._python_integers import RealPowerCompiler, WholePowerCompiler

__all__ = [
    "Array",
    "JitDisabled",
    "JitSettings",
    "RealPowerCompiler",
    "WholePowerCompiler",
    "address_of",
    "as_bytes",
    "bits_float",
    "by_type",
    "cache_folder",
    "call_address",
    "cloudpickle",
    "f64",
    "fingerprint",
    "float_bits",
    "gather_numbers",
    "helper",
    "i64",
    "intrinsic",
    "is_library",
    "is_overloaded",
    "is_watched",
    "kernel",
    "least",
    "multiply_add",
    "names_in",
    "number_at",
    "read_only",
    "require_jit",
    "return_type",
    "row_numbers",
    "settings_of",
    "silence_notice",
    "smaller",
    "subroutine",
    "trailing_zeros",
    "u32",
    "watch_compiler",
]
