"""Writing a file whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from bots_env.errors import UsageError
from bots_env.interrupts import exiting_cleanly

__all__ = ["check_writable", "exiting_cleanly", "expanded", "replacing"]


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds.

    An unwritable `path` is refused on entry, so open this before the work that fills it. The
    scratch file is removed on any error, on Ctrl-C and on SIGTERM.

    Raises:
        UsageError: `path` cannot be written. If that shows only at the end, as when another program
            holds it open on Windows, the message says where the finished file has been kept.
    """
    with exiting_cleanly():
        scratch = _scratch_beside(path)
        try:
            yield scratch
            _put_in_place(scratch, path)
        except OSError as error:
            if error.errno is not None and error.filename in (None, scratch, str(scratch)):
                error.filename = str(path)
            raise
        finally:
            scratch.unlink(missing_ok=True)


def _put_in_place(scratch: Path, path: str | os.PathLike[str]) -> None:
    target = expanded(path)
    try:
        scratch.replace(target)
    except OSError as error:
        kept = scratch.rename(target.with_stem(f"{target.stem[:100]}-{secrets.token_hex(4)}"))
        raise UsageError(f"Cannot replace {path}: {error.strerror}. It is in {kept}.") from error


def expanded(path: str | os.PathLike[str]) -> Path:
    """`path` with ~ expanded. Unlike pathlib, this leaves a name like ~plot.png as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse now a path that `replacing` would refuse later."""
    _scratch_beside(path).unlink()


def _scratch_beside(path: str | os.PathLike[str]) -> Path:
    target = expanded(path)
    scratch = target.parent / f".{secrets.token_hex(4)}.partial{target.suffix}"
    try:
        if target.is_dir():
            raise UsageError(f"Cannot write {path}: it is a folder.")
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    return scratch
