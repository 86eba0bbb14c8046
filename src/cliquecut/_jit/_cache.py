"""The on-disk cache of compiled kernels.

Numba's own cache goes stale when a callee in another file changes, fails on a read-only install, and
keeps an index that simultaneous writers can corrupt. Here each compiled signature is one file, named
after everything its machine code depends on and written atomically. It holds a checksum, then a pickle.
A damaged file is compiled again. The cache also serves a package that is a zip, or .pyc files alone.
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

# The version of the cache's files. Raise it too when `_pipelines.py` changes, which no fingerprint covers.
_FORMAT = 3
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
    """Return the folder of the cached kernels, which may not exist yet.

    Raises:
        RuntimeError: NUMBA_CACHE_DIR is not set and the user has no home.
    """
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    # Some versions of platformdirs leave a "~" that they cannot expand.
    return Path(chosen, "cliquecut") if chosen else platformdirs.user_cache_path("cliquecut").expanduser()


class KernelCache:
    """A stand-in for a dispatcher's `numba.core.caching.Cache`. With no folder, each process compiles."""

    cache_path = None

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def _name(self, signature: Any, codegen: Any) -> str:
        """Return a signature's file name, which holds a hash of all that its machine code depends on."""
        versions = (_FORMAT, sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = [repr(getattr(numba.config, name, None)) for name in _SETTINGS]
        key = fingerprint((self._dispatcher, signature, versions, settings, codegen.magic_tuple()))
        return f"{self._dispatcher.__name__}-{key[:32]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached code for a signature, or None, after which Numba compiles it."""
        compiled = self._load(signature, context)
        if compiled is None:
            give_notice()
        return compiled

    def _load(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._name(signature, context.codegen())
        try:
            content = (cache_folder() / name).read_bytes()
        except (OSError, RuntimeError):
            return None
        checksum = content[:_CHECKSUM_BYTES]
        payload = content[_CHECKSUM_BYTES:]
        if checksum != _checksum(name, payload):  # damaged machine code would crash the process
            return None
        try:
            reduced = pickle.loads(payload)
        except (ImportError, AttributeError):  # it names something that this version has moved
            return None
        return CompileResult._rebuild(context, *reduced)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store compiled code, unless the folder cannot be written."""
        name = self._name(signature, compiled.codegen)
        payload = serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError, RuntimeError):
            folder = cache_folder()
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as draft:
                draft.write_bytes(_checksum(name, payload) + payload)


def _checksum(name: str, payload: bytes) -> bytes:
    """Hash the payload together with its name, so that a renamed file does not load either."""
    return hashlib.sha256(name.encode() + payload).digest()
