"""The on-disk cache of compiled kernels.

Numba's own cache goes stale when a callee in another file changes, fails on a read-only install, and
keeps an index that simultaneous writers can corrupt. Here each compiled signature is one file, named
after everything its machine code depends on and written atomically. It holds a checksum, then a pickle.
"""

import contextlib
import hashlib
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult

from cliquecut._files import replacing
from cliquecut._jit._fingerprint import fingerprint
from cliquecut._jit._notice import give_notice

_FORMAT = 3  # also stands for `_pipelines.py`, which no fingerprint covers
_CHECKSUM_BYTES = hashlib.sha256().digest_size

# Those of Numba's settings that change machine code. The processor's name and features come with `codegen`.
_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "DEBUG_JIT",
    "DEBUG_NRT",
    "DISABLE_INTEL_SVML",
    "ENABLE_AVX",
    "ENABLE_PROFILING",
    "EXTEND_VARIABLE_LIFETIMES",
    "JIT_COVERAGE",
    "LLVM_REFPRUNE_FLAGS",
    "LLVM_REFPRUNE_PASS",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)


def cache_folder() -> Path:
    """Raises RuntimeError if none is chosen and the user has no home."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    # Some versions of platformdirs leave a "~" that they cannot expand.
    return Path(chosen, "cliquecut") if chosen else platformdirs.user_cache_path("cliquecut").expanduser()


class KernelCache:
    """Stands in for a dispatcher's `numba.core.caching.Cache`. With no folder, each process compiles."""

    cache_path = None

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def _name(self, signature: Any, codegen: Any) -> str:
        versions = (_FORMAT, sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = [repr(getattr(numba.config, name, None)) for name in _SETTINGS]
        key = fingerprint((self._dispatcher, signature, versions, settings, codegen.magic_tuple()))
        return f"{self._dispatcher.__name__}-{key[:32]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (compiled := self._load(signature, context)) is None:
            give_notice()
        return compiled

    def _load(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._name(signature, context.codegen())
        try:
            content = (cache_folder() / name).read_bytes()
        except (OSError, RuntimeError):
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(name, payload):  # damaged machine code would crash the process
            return None
        try:
            reduced = pickle.loads(payload)
        except (ImportError, AttributeError):  # it names something that this version has moved
            return None
        return CompileResult._rebuild(context, *reduced)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        name, payload = self._name(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError, RuntimeError):
            folder = cache_folder()
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as draft:
                draft.write_bytes(_checksum(name, payload) + payload)


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()
