"""The on-disk cache of compiled kernels.

Numba's own cache goes stale when a callee in another file changes, fails on a read-only install, and
keeps an index that simultaneous writers can corrupt. Here each compiled signature is one file, named
after everything its machine code depends on and written atomically.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult

from cliquecut._files import replacing

_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from (cliquecut[\w.]+) import", re.MULTILINE)


def cache_folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen, "cliquecut") if chosen else platformdirs.user_cache_path("cliquecut")


@functools.cache
def _source_digest(module: str) -> str:
    """A hash of a module's source and of all the package's modules that it imports."""
    path = _ROOT.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    imported = "".join(_source_digest(name.decode()) for name in _IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()


class KernelCache:
    """Stands in for a dispatcher's `numba.core.caching.Cache`."""

    cache_path = None

    def __init__(self, function: Callable[..., Any]) -> None:
        # Read now: by the time of compiling, an upgrade may have replaced the files.
        self._digest, self._name = _source_digest(function.__module__), function.__name__

    def _path(self, signature: Any, codegen: Any) -> Path:
        toolchain = (sys.version, numba.__version__, codegen.magic_tuple(), numba.config.BOUNDSCHECK)
        key = (self._digest, str(signature), toolchain)
        return cache_folder() / f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            payload = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        return CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # With nowhere to write, each process compiles for itself.
        with contextlib.suppress(OSError):
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(serialize.dumps(compiled._reduce()))
