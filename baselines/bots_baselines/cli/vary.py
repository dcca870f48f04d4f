"""From `--vary sight=40..90 n_blue=2,3,4` to the `vary` of an environment."""

import dataclasses
import re
import sys
from collections.abc import Sequence
from typing import Any

from bots_baselines.cli.spelling import read_number, read_truth, read_whole_number, split_list
from bots_env import Between
from bots_env.authoring import Settings
from bots_env.errors import UsageError, unknown

_EXAMPLE = "as in --vary sight=40..90 n_blue=2,3,4"


@dataclasses.dataclass(frozen=True)
class VaryFlag:
    vary: tuple[str, ...] = ()
    """Settings that each episode draws, from a range or a list: sight=40..90 n_blue=2,3,4"""


def read_vary(words: Sequence[str], settings: Settings) -> dict[str, Any]:
    """The environment checks the values."""
    fields = {field.name: field for field in dataclasses.fields(settings)}
    before, *pairs = re.split(r"(?<![\w.-])([A-Za-z_][\w-]*)\s*=", " ".join(words))
    if before.strip() or (words and not pairs):
        raise UsageError(
            f"--vary takes a setting's name and =, {_EXAMPLE}; not {before.strip()!r}."
        )
    vary: dict[str, Any] = {}
    for typed, text in zip(pairs[::2], pairs[1::2], strict=True):
        name = typed if typed in fields else typed.replace("-", "_").lower()
        if name not in fields:
            raise UsageError(unknown("setting to vary", typed, fields))
        if name in vary:
            raise UsageError(f"--vary has {name} twice.")
        vary[name] = _read_range(fields[name], text.strip(" ,;"), getattr(settings, name))
        _warn_if_overridden(settings, fields[name])
    return vary


def _read_range(field: dataclasses.Field[Any], text: str, plain: Any) -> Between | list[Any]:
    flag, choices = f"--vary {field.name}", field.metadata["choices"]
    if not text:
        raise UsageError(f"{flag} has no values; give some, {_EXAMPLE}.")
    if choices:
        known = {choice.lower(): choice for choice in choices}
        return [known.get(part.lower(), part) for part in split_list(flag, text)]
    if isinstance(field.default, bool):
        return [read_truth(flag, part) for part in split_list(flag, text)]
    number = read_whole_number if isinstance(field.default, int) else read_number
    ends = re.split(r"\s*(?:\.{2,3}|\u2026|(?<=\d)[-:\u2013])\s*", text.strip("[]()"))
    if len(ends) == 1:
        values = [number(flag, part) for part in split_list(flag, text)]
        _check_commas(flag, text, plain or field.default)
        return values
    if len(ends) > 2 or not all(ends):
        raise UsageError(f"{flag} takes one range or one list, {_EXAMPLE}; not {text!r}.")
    low, high = (number(flag, end) for end in ends)
    dotted = re.search(r"\.\.\.(\d+)$", text.strip("[]()"))
    if dotted and number is read_number and low <= float(f".{dotted[1]}"):
        raise UsageError(
            f"{flag}={text} is unclear: type {low:g}..0.{dotted[1]} or {low:g}..{dotted[1]}."
        )
    if not low <= high:
        raise UsageError(f"{flag} takes the lower end first, not {text}.")
    return Between(low, high)


def _check_commas(flag: str, text: str, usual: Any) -> None:
    """Refuse a list such as 1,500 or 0,5 where, read as one number, it is nearer the usual."""
    if text[0] in "[(":
        return
    for head, tail in re.findall(r"(?<![\w.])(?=(\d{1,3}),(\d+)(?![\d.e]))", text):
        joined = f"0.{tail}" if head == "0" else head + tail
        if head == "0":
            is_unclear = 0 < usual < 1
        else:
            is_unclear = len(tail) == 3 and usual**2 > int(head) * int(joined)
        if is_unclear:
            raise UsageError(
                f'In {flag}, {head},{tail} is unclear: type {joined} for one number, or "{head}, '
                f'{tail}" with a space for two.'
            )


def _warn_if_overridden(settings: Any, field: dataclasses.Field[Any]) -> None:
    """A count's own flag says how many there may be at most. Another's says nothing."""
    if field.name == "max_cycles" or getattr(settings, field.name) == field.default:
        return
    try:
        usual = dataclasses.replace(settings, **{field.name: field.default})
    except UsageError:
        return
    if usual.n_discs == settings.n_discs:
        flag = field.name.replace("_", "-")
        print(f"bots-env: --vary draws {field.name}, so --{flag} has no effect.", file=sys.stderr)
