"""Files of charts. matplotlib is the `plot` extra, and is imported only when one is made."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bots_env.errors import UsageError, require_extra
from bots_env.files import check_writable, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["check_can_plot", "new_chart"]

FORMATS = (".png", ".svg", ".pdf")


def check_can_plot(path: Path, overwrite: bool = False) -> None:
    """Refuse, before the work, a chart that could not be written after it."""
    require_extra("matplotlib", "plot", "Drawing a chart")
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"The name of a chart must end in {', '.join(FORMATS)}; not {path}.")
    check_writable(path, overwrite)


@contextlib.contextmanager
def new_chart(
    path: Path,
    width: float,
    height: float,
    dpi: float = 90,
    *,
    overwrite: bool = False,
    **metadata: str,
) -> Iterator["Figure"]:
    """A matplotlib figure, of a size in inches, that is saved with `metadata` at the end."""
    from matplotlib.figure import Figure

    with replacing(path, overwrite) as scratch:
        chart = Figure((width, height), dpi=dpi, layout="constrained")
        yield chart
        chart.savefig(scratch, metadata=metadata)
