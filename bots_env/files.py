"""Writing a file whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from bots_env.errors import UsageError

__all__ = ["check_writable", "expanded", "replacing"]


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds.

    An unwritable `path` is refused on entry, so open this before the work that fills it.
    """
    scratch = _scratch_beside(path)
    try:
        yield scratch
        scratch.replace(expanded(path))
    finally:
        scratch.unlink(missing_ok=True)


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
