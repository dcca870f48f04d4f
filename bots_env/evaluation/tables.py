"""Results as tables of text, for a terminal and for a notebook."""

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bots_env.evaluation.estimates import Estimate
from bots_env.policies.names import members_of
from bots_env.scenarios.variation import Between

if TYPE_CHECKING:
    from bots_env.evaluation.results import Evaluation, TeamEvaluation
    from bots_env.evaluation.tournaments import Tournament

_MOST_SEATS = 24  # beyond these, a row of events is for all of a team's seats with one policy
_LONGEST_COLUMN = 14


class Table(NamedTuple):
    """Plain text in rows, each as long as the header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def as_html(lines: Iterable[str], tables: Iterable[Table]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        inner = "".join(f'<{tag} style="text-align:left">{_text(cell)}</{tag}>' for cell in cells)
        return f"<tr>{inner}</tr>"

    parts = [f"<p>{'<br>'.join(map(_text, lines))}</p>"]
    for header, rows in tables:
        body = "".join(row("td", cells) for cells in rows)
        parts.append(f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _text(words: str) -> str:
    """JupyterLab would take what lies between two dollar signs of one text node for a formula."""
    return html.escape(words).replace("$", "<span>$</span>")


def heading(result: "Evaluation") -> list[str]:
    """What was played, by whom, and what varied."""
    first, last = result.seeds[[0, -1]]
    return [
        f"{result.environment_id}, {result.episodes} episodes, seeds {first} to {last}",
        *(f"{team}: {members_of(result.line_up, team)}" for team in result.settings.teams),
        *(f"{name}: {_spread(given)}" for name, given in result.vary.items()),
        *of_holds(result.holds),
    ]


def of_holds(holds: Mapping[str, int]) -> list[str]:
    """A line for each policy that did not act in every cycle."""
    return [f"{name} holds each action for {n} cycles" for name, n in holds.items() if n != 1]


def _spread(given: Between | Sequence[object]) -> str:
    if isinstance(given, Between):
        return f"drawn from {given.low:g} to {given.high:g}"
    return f"drawn as {', '.join(f'{v:g}' if isinstance(v, float) else str(v) for v in given)}"


def _caption(name: str) -> str:
    return name.replace("_", " ").capitalize()


def of_match(result: "TeamEvaluation") -> Table:
    outcomes, (first, second) = result.outcomes, result.settings.teams
    shown = {name: _caption(name) for name in (f"{first}_ahead", "level", f"{second}_ahead")}
    shown |= {f"{team}_wins": _caption(f"{team} wins outright") for team in (first, second)}
    rows = [
        (caption, f"{result.shares[name]:.1%}", str(outcomes[name].sum()))
        for name, caption in shown.items()
    ]
    rows.append((f"Margin, {first} - {second}", f"{result.margin:+.2f}", ""))
    rows += [(f"Return, {team}", f"{mean:+.2f}", "") for team, mean in result.returns.items()]
    rows.append(("Length, cycles", f"{result.length:.0f}", ""))
    return Table(("", "Mean [95% interval]", "Episodes"), rows)


def of_policies(result: "Evaluation") -> Table:
    policies = result.policies
    rows = [
        (_caption(name), *(f"{own[name]:.3f}" for own in policies.values()))
        for name in result.averages
    ]
    return Table(("Per agent per cycle [95% interval]", *policies), rows)


def of_events(result: "Evaluation") -> list[Table]:
    """None for a game that has no events."""
    groups: dict[tuple[str, str], list[str]] = {}
    for seat, policy in result.line_up.items():
        name = seat if len(result.line_up) <= _MOST_SEATS else f"{seat.rpartition('_')[0]}, each"
        groups.setdefault((name, policy), []).append(seat)
    rows = [
        (*who, *(f"{result.event_count(name, *seats):.1f}" for name in result.events))
        for who, seats in groups.items()
    ]
    header = ("Per episode", "Policy", *map(_caption, result.events))
    return [Table(header, rows)] if result.events else []


def captions(result: "Tournament") -> tuple[str, str, str]:
    """What its cells are, who the rows are, and who the columns."""
    match = next(iter(result.matches.values()))
    first, *others = match.settings.teams
    row, column = (first, " and ".join(others)) if others else ("one", "the others")
    return f"{_caption(match.payoff)} of the row's policy", row, column


def tournament_heading(result: "Tournament") -> str:
    episodes = next(iter(result.matches.values())).episodes
    what = f"{captions(result)[0]}, with 95% intervals, over {episodes} episodes"
    return "\n".join([what, *of_holds(result.holds)])


def of_tournament(result: "Tournament") -> Table:
    """Long names, such as paths, are written once, and the columns have their numbers."""
    names, corner = result.policies, " \\ ".join(captions(result)[1:])
    is_short = max(map(len, names)) <= _LONGEST_COLUMN
    columns = names if is_short else [f"#{k + 1}" for k in range(len(names))]
    rows = []
    for number, name in zip(columns, names, strict=True):
        cells = [*(result.score(name, column) for column in names), result.overall(name)]
        figures = (f"{c.mean:+z.2f} ±{c.high - c.mean:.2f}" for c in cells)
        rows.append((name if is_short else f"{number} {name}", *figures))
    return Table((corner, *columns, "mean"), rows)


def of_ratings(result: "Tournament") -> Table:
    ranked = sorted(result.ratings.items(), key=lambda entry: -entry[1].elo.mean)
    rows = [
        (name, _elo(own.elo), f"{own.nash_average:+z.2f}", f"{own.nash_weight:.0%}")
        for name, own in ranked
    ]
    return Table(("Policy", "Elo [95% interval]", "Nash average", "Nash weight"), rows)


def _elo(elo: Estimate) -> str:
    """After a clean sweep there is only a bound, which moves out with the number of episodes."""
    if math.isfinite(elo.low):
        return f"{elo:+.0f}" if math.isfinite(elo.high) else f"at least {elo.low:+z.0f}"
    return f"at most {elo.high:+z.0f}" if math.isfinite(elo.high) else "no bound"
