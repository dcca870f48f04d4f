"""Machine code on disk: one file for each kernel, machine, version of the sources and signature.

numba's own cache has no checksum, and numbers its files through an index that two processes can
overwrite for each other. Either fault runs the wrong machine code. Here a file's name says all
that its code is good for, and a cache that cannot be used only ever costs a compilation.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np

from bots_env.compilation.fingerprints import fingerprint
from bots_env.errors import UsageError
from bots_env.files import replacing

_CODE_OPTIONS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
_CHECKSUM_BYTES = 32


def attach_cache(
    dispatcher: Any, owner: Callable[..., Any], version: str, version_now: Callable[[], str]
) -> None:
    """Give a numba dispatcher our cache, in the folder where numba would cache `owner`.

    Nothing is stored once `version_now()` has left `version`, as when a global has been assigned.
    """
    with _tolerating_a_changed_numba():
        dispatcher._cache = _DiskCache(dispatcher._cache, owner, version, version_now)


class _DiskCache:
    """Stands in for numba's cache, which is private to it, as is its form of a compiled kernel."""

    def __init__(
        self, no_cache: Any, owner: Callable[..., Any], version: str, version_now: Callable[[], str]
    ) -> None:
        from numba.core.caching import CompileResultCacheImpl

        self._no_cache, self._version_now, self._version = no_cache, version_now, version
        self._name = re.sub(r"[^\w.]", "", f"{owner.__module__}.{owner.__qualname__}")[-80:]
        self._storage: Any = None
        with contextlib.suppress(RuntimeError, OSError):  # nowhere to write, or no source file
            self._storage = CompileResultCacheImpl(owner)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._no_cache, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with _tolerating_a_changed_numba():
            if self._storage is not None:
                stored = _read(self._path(signature, context.codegen()))
                if stored is not None and stored[0] == signature:
                    return self._storage.rebuild(context, stored[1])
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with _tolerating_a_changed_numba(), contextlib.suppress(OSError, UsageError):
            from numba.core.serialize import dumps

            is_as_named = self._storage is not None and self._version_now() == self._version
            if is_as_named and self._storage.check_cachable(compiled):
                path = self._path(signature, compiled.codegen)
                _write(path, dumps((signature, self._storage.reduce(compiled))))
                stem = self._stem(compiled.codegen)
                for other in path.parent.glob(f"{stem}-*.nbc"):
                    if not other.name.startswith(f"{stem}-{self._version}-"):
                        other.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        types = fingerprint(*map(_describe_type, signature))[:12]
        name = f"{self._stem(codegen)}-{self._version}-{types}.nbc"
        return Path(self._storage.locator.get_cache_path(), name)

    def _stem(self, codegen: Any) -> str:
        """Files of one stem replace each other. Machines that share a folder have their own."""
        machine = codegen.magic_tuple()  # the system, the CPU and its features
        options = [str(getattr(numba.config, name, None)) for name in _CODE_OPTIONS]
        rest = fingerprint(machine, options, np.__version__, sys.implementation.cache_tag)[:8]
        return f"{self._name}-numba{numba.__version__}-{machine[1]}-{rest}"


def _describe_type(kind: Any) -> object:
    """numba's name for a named tuple leaves out its fields."""
    if isinstance(kind, numba.types.BaseTuple):
        return getattr(kind, "instance_class", None), [*map(_describe_type, kind)]
    return str(kind)


def _read(path: Path) -> Any:
    try:
        contents = path.read_bytes()
        checksum, payload = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
        return pickle.loads(payload) if checksum == _checksum(path, payload) else None
    except Exception:  # it is missing, or names a class that is
        return None


def _write(path: Path, payload: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(_checksum(path, payload) + payload)


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


@contextlib.contextmanager
def _tolerating_a_changed_numba() -> Iterator[None]:
    try:
        yield
    except Exception:
        _announce_no_cache()


@functools.cache
def _announce_no_cache() -> None:
    logging.getLogger("bots_env").warning(
        "bots-env: kernels cannot be cached with numba %s, so each process compiles them. "
        "Upgrade bots-env, or install an older numba.",
        numba.__version__,
    )


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("bots_env").warning(
        "bots-env: compiling kernels for this machine; this takes some seconds on a first run."
    )
