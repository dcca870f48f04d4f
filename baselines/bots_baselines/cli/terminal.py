"""Tables go to standard output and progress bars to standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text


def print_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    """A cell is folded, never cut short, and brackets in it are not markup."""
    console = Console()
    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    plus_minus = " +/-" if console.options.ascii_only else " ±"
    for row in rows:
        table.add_row(*(Text(cell.replace(" ±", plus_minus)) for cell in row))
    (console if console.is_terminal else Console(width=100_000)).print(table)


def counted(count: int, noun: str) -> str:
    """Such as "1 replay" or "1,200 replays"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar shows only in a terminal."""
    console = Console(stderr=True)
    hidden = not console.is_terminal
    with Progress(console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)


@contextlib.contextmanager
def playing() -> Iterator[Callable[[float], None]]:
    """A progress bar for a play. What a user's policy prints stays out of the results."""
    with contextlib.redirect_stdout(sys.stderr), progress_bar("Playing") as progress:
        yield progress
