"""Writing a file whole or not at all, and reading one that may be damaged."""

import contextlib
import errno
import io
import math
import os
import secrets
import signal
import sys
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, checked_truth

__all__ = ["check_writable", "exiting_cleanly", "expanded", "reading_arrays", "replacing"]

# A closed terminal sends SIGHUP, which Windows lacks.
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def expanded(path: str | os.PathLike[str]) -> Path:
    """`path` with ~ expanded. Unlike pathlib, this leaves a name like ~plot.png as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextlib.contextmanager
def exiting_cleanly() -> Iterator[None]:
    """Within the block, SIGTERM and SIGHUP raise `SystemExit`, so that `finally` clauses run.

    This does nothing outside the main thread, and leaves alone a signal that has a handler.
    """
    is_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _ENDINGS if is_main and signal.getsignal(each) == signal.SIG_DFL]
    try:
        for each in taken:
            signal.signal(each, lambda number, _: sys.exit(128 + number))
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds.

    An unwritable `path` is refused on entry, so open this before the work that fills it. The
    scratch file is removed on any error, on Ctrl-C and on SIGTERM.

    Raises:
        UsageError: `path` cannot be written, or exists and `overwrite` is false. If that shows only
            at the end, as when another program has made it meanwhile or holds it open on Windows,
            the message says where the finished file has been kept.
    """
    with exiting_cleanly():
        scratch = _scratch_beside(path, overwrite)
        try:
            yield scratch
            _put_in_place(scratch, expanded(path), overwrite)
        except OSError as error:
            if error.errno is not None and error.filename in (None, scratch, str(scratch)):
                error.filename = str(path)  # the name that the user knows
            raise
        finally:
            scratch.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str], overwrite: bool = True) -> None:
    """Refuse now a path that `replacing` would refuse later."""
    _scratch_beside(path, overwrite).unlink()


def _scratch_beside(path: str | os.PathLike[str], overwrite: bool) -> Path:
    """A new, empty file. One from `tempfile` would be unreadable to every other user."""
    checked_truth("overwrite", overwrite)
    target = expanded(path)
    scratch = target.parent / f".{secrets.token_hex(4)}.partial{target.suffix}"
    try:
        if target.is_dir():
            raise UsageError(f"Cannot write {path}: it is a folder.")
        if not overwrite and target.exists():
            raise UsageError(
                f"{path} exists already. Choose another name, or replace it with --overwrite "
                "(in Python, overwrite=True)."
            )
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    return scratch


def _put_in_place(scratch: Path, target: Path, overwrite: bool) -> None:
    try:
        if not overwrite and target.exists():
            raise FileExistsError(errno.EEXIST, "it has been made meanwhile")
        scratch.replace(target)
    except OSError as error:
        kept = scratch.rename(target.with_stem(f"{target.stem[:100]}-{secrets.token_hex(4)}"))
        raise UsageError(f"Cannot replace {target}: {error.strerror}. It is in {kept}.") from error


@contextlib.contextmanager
def reading_arrays(
    path: str | os.PathLike[str], kind: str, max_bytes: int
) -> Iterator[dict[str, Array]]:
    """Yield the arrays of an .npz file, to a block that checks them. It loads no pickle.

    Args:
        path: The file.
        kind: What messages call it, such as "policy file".
        max_bytes: The most that it may hold, unpacked.

    Raises:
        UsageError: The file cannot be read or is too large, or the block has raised. A `UsageError`
            of the block's continues the sentence "The policy file x.npz ...". Any other error says
            why the file is damaged.
    """
    try:
        yield _read_arrays(expanded(path), max_bytes)
    except UsageError as error:
        raise UsageError(f"The {kind} {path} {error}.") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise UsageError(f"The {kind} {path} cannot be read: {error.strerror}.") from error
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib, numpy and json each have errors of their own
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise UsageError(f"{path} is damaged, or is not a {kind} of bots-env: {reason}.") from error


def _read_arrays(path: Path, max_bytes: int) -> dict[str, Array]:
    """Each member is read whole, and checked, before numpy sees it.

    Left to itself, `np.load` allocates whatever size a damaged member claims. If the claim is too
    small, it stops reading before the end, which is where zipfile compares the checksum.
    """
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is cut short, or is not a zip file")
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        members = [info for info in archive.infolist() if info.filename.endswith(".npy")]
        if sum(info.file_size for info in members) > max_bytes:
            raise UsageError(f"is larger than the limit of {max_bytes // 2**20:,} MiB, unpacked")
        for info in members:
            with archive.open(info) as member:
                stream = io.BytesIO(member.read(info.file_size))
            np.lib.format.read_magic(stream)
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            if math.prod(shape) * dtype.itemsize > info.file_size:
                raise ValueError(f"{info.filename} is cut short")
            stream.seek(0)
            arrays[info.filename.removesuffix(".npy")] = np.load(stream, allow_pickle=False)
    return arrays
