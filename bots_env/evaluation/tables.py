"""Tables of text, which a terminal prints and a notebook shows as HTML."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class Table(NamedTuple):
    """Plain text in rows, each as long as the header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def caption(name: str) -> str:
    return name.replace("_", " ").capitalize()


def describe_holds(holds: Mapping[str, int]) -> list[str]:
    """A line for each policy that did not act in every cycle."""
    return [f"{name} holds each action for {n} cycles" for name, n in holds.items() if n != 1]


def as_html(lines: Iterable[str], tables: Iterable[Table]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        inner = "".join(f'<{tag} style="text-align:left">{_escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{inner}</tr>"

    parts = [f"<p>{'<br>'.join(map(_escape, lines))}</p>"]
    for header, rows in tables:
        body = "".join(row("td", cells) for cells in rows)
        parts.append(f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _escape(words: str) -> str:
    """JupyterLab would take what lies between two dollar signs of one text node for a formula."""
    return html.escape(words).replace("$", "<span>$</span>")
