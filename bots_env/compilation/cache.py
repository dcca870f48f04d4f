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

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import serialize, types
from numba.core.base import BaseContext
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher

from bots_env.compilation.fingerprints import fingerprint
from bots_env.errors import UsageError
from bots_env.files import replacing

_CODE_OPTIONS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
_CHECKSUM_BYTES = 32

_Signature = tuple[types.Type, ...]


def attach_cache(
    dispatcher: Dispatcher,
    owner: Callable[..., object],
    version: str,
    find_version: Callable[[], str],
) -> None:
    """Give a numba dispatcher our cache, in the folder where numba would cache `owner`.

    Nothing is stored once `find_version()` has left `version`, as when a global has been assigned.
    """
    with _tolerating_a_changed_numba():
        dispatcher._cache = _DiskCache(dispatcher._cache, owner, version, find_version)


class _DiskCache:
    """Stands in for numba's cache, which is private to it, as is its form of a compiled kernel."""

    def __init__(
        self,
        no_cache: object,
        owner: Callable[..., object],
        version: str,
        find_version: Callable[[], str],
    ) -> None:
        from numba.core.caching import CompileResultCacheImpl

        self._no_cache, self._version, self._find_version = no_cache, version, find_version
        self._name = re.sub(r"[^\w.]", "", f"{owner.__module__}.{owner.__qualname__}")[-80:]
        try:
            self._storage = CompileResultCacheImpl(owner)
        except (RuntimeError, OSError):  # there is nowhere to write, or no source file
            self._storage = None

    def __getattr__(self, name: str) -> object:
        return getattr(self._no_cache, name)

    def load_overload(self, signature: _Signature, context: BaseContext) -> CompileResult | None:
        """numba calls this before it compiles, and compiles only if it gets None."""
        if self._storage is not None:
            with _tolerating_a_changed_numba():
                stored = _read(self._path(signature, context.codegen()))
                if stored is not None and stored[0] == signature:
                    return self._storage.rebuild(context, stored[1])
        _announce_compilation()
        return None

    def save_overload(self, signature: _Signature, compiled: CompileResult) -> None:
        """numba calls this after it has compiled. The files of other versions are removed."""
        with _tolerating_a_changed_numba(), contextlib.suppress(OSError, UsageError):
            if self._storage is None or self._find_version() != self._version:
                return
            if not self._storage.check_cachable(compiled):
                return
            path, stem = self._path(signature, compiled.codegen), self._stem(compiled.codegen)
            _write(
                path, serialize.dumps((signature, _without_bitcode(self._storage.reduce(compiled))))
            )
            for other in path.parent.glob(f"{stem}-*.nbc"):
                if not other.name.startswith(f"{stem}-{self._version}-"):
                    other.unlink(missing_ok=True)

    def _path(self, signature: _Signature, codegen: Codegen) -> Path:
        kinds = fingerprint(*map(_describe_type, signature))[:12]
        name = f"{self._stem(codegen)}-{self._version}-{kinds}.nbc"
        return Path(self._storage.locator.get_cache_path(), name)

    def _stem(self, codegen: Codegen) -> str:
        """Files of one stem replace each other. Machines that share a folder have their own."""
        machine = codegen.magic_tuple()  # the system, the CPU and its features
        options = [str(getattr(numba.config, name, None)) for name in _CODE_OPTIONS]
        rest = fingerprint(machine, options, np.__version__, sys.implementation.cache_tag)[:8]
        return f"{self._name}-numba{numba.__version__}-{machine[1]}-{rest}"


def _without_bitcode(reduced: tuple[Any, ...]) -> tuple[object, ...]:
    """numba also stores bitcode, for callers to link. No code links a kernel, and reading that
    would slow each program's start by a tenth, so only the names of its functions are kept."""
    (name, kind, (machine_code, bitcode)), *rest = reduced
    names, flag = ir.Module(), ir.IntType(1)
    for function in llvm.parse_bitcode(bitcode).functions:
        if not function.is_declaration and function.name.startswith("_ZN"):
            ir.GlobalVariable(names, flag, function.name).initializer = flag(0)
    return (name, kind, (machine_code, llvm.parse_assembly(str(names)).as_bitcode())), *rest


def _describe_type(kind: types.Type) -> object:
    """numba's name for a named tuple leaves out its fields."""
    if isinstance(kind, types.BaseTuple):
        return getattr(kind, "instance_class", None), [*map(_describe_type, kind)]
    return str(kind)


def _read(path: Path) -> tuple[_Signature, object] | None:
    """A signature and its code, unless the file is missing or damaged."""
    try:
        contents = path.read_bytes()
        checksum, payload = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
        return pickle.loads(payload) if checksum == _checksum(path, payload) else None
    except Exception:  # the file is missing, or names a class that is missing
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
