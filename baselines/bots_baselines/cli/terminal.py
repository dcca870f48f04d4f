"""Tables go to standard output and progress bars to standard error."""

import contextlib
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


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar shows only in a terminal."""
    console = Console(stderr=True)
    hidden = not console.is_terminal
    with Progress(console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
