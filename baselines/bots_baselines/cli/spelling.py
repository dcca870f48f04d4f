"""From flags as people type them to the one spelling that the parser knows.

What has a clear meaning is respelt. What could mean two things is refused with what to type.
"""

import dataclasses
import decimal
import re
import typing
from collections.abc import Iterable, Sequence
from typing import Any

from bots_env.errors import UsageError

_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_MOST_DIGITS = 30


def respell(arguments: Sequence[str], owners: Iterable[Any]) -> list[str]:
    """Respell the values of those flags that are fields of the dataclasses in `owners`."""
    kinds: dict[str, Any] = {}
    for owner in owners:
        hints = typing.get_type_hints(owner)
        kinds |= {_flag(field.name): hints[field.name] for field in dataclasses.fields(owner)}
    groups: list[list[str]] = [[]]
    for word in arguments:
        if word.startswith("--") or word == "-h":
            groups.append([])
        groups[-1].append(word)
    flags: list[list[str]] = []
    for flag, *values in (_respell_flag(group, kinds) for group in groups[1:]):
        earlier = next((words for words in flags if words[0] == flag), None)
        if earlier is not None and kinds.get(flag) == tuple[str, ...]:
            earlier += values  # the parser would keep only the last list
        else:
            flags.append([flag, *values])
    return groups[0] + [word for words in flags for word in words]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _respell_flag(group: list[str], kinds: dict[str, Any]) -> list[str]:
    name, equals, attached = group[0].partition("=")
    flag, values = name.replace("_", "-"), [attached] * bool(equals) + group[1:]
    is_negated = flag not in kinds and kinds.get(flag.replace("--no-", "--", 1)) is bool
    kind = bool if is_negated else kinds.get(flag)
    if flag == "--vary" and kind is not None and not values:
        return [flag, ""]  # which is then refused, where no flag at all is not
    if kind is None or not values:
        return group
    text, options = " ".join(values).strip(), typing.get_args(kind)

    if kind is bool:
        plain = flag.replace("--no-", "--", 1) if is_negated else flag
        negated = f"--no-{plain[2:]}"
        return [plain if read_truth(flag, text, f"{plain} or {negated}") != is_negated else negated]
    if kind == tuple[int, ...]:
        return [flag, *(str(read_whole_number(flag, part)) for part in split_list(flag, text))]
    if typing.get_origin(kind) is tuple:
        return [flag, *values]
    if type(None) in options and text.lower() in ("none", "null"):
        return [f"{flag}=None"]
    literals = [each for each in (kind, *options) if typing.get_origin(each) is typing.Literal]
    if literals:
        known = {str(choice).lower(): choice for choice in typing.get_args(literals[0])}
        return [f"{flag}={known.get(text.lower(), text)}"]
    if kind in (int, float) and "--vary" in kinds and re.search(r"\d\.\.\d", text):
        raise UsageError(f"{flag} takes one value; for a range, type --vary {flag[2:]}={text}.")
    if int in (kind, *options):
        return [f"{flag}={read_whole_number(flag, text)}"]
    if float in (kind, *options):
        return [f"{flag}={read_number(flag, text)}"]
    if len(values) > 1 and re.search(r"[^,+\0]\0[^,+\0]", "\0".join(values)):
        as_list = f"{flag} {','.join(values)} for a list, or " if kind is str else ""
        raise UsageError(f'{flag} takes one value: type {as_list}{flag} "{text}" for one name.')
    return [f"{flag}={text if len(values) > 1 else values[0]}"]


def read_whole_number(flag: str, text: str) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise UsageError(f"{flag} {text} is unclear: type {text.replace('.', '')} for thousands.")
    in_thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text)
    try:
        number = decimal.Decimal(text.replace(",", "") if in_thousands else text)
        if number.adjusted() < _MOST_DIGITS and number == int(number):
            return int(number)
    except (ArithmeticError, ValueError):
        pass
    raise UsageError(f"{flag} takes a whole number, such as 1000 or 1e3, not {text!r}.")


def split_list(flag: str, text: str) -> list[str]:
    if re.search(r",0\d", text):
        raise UsageError(f"In {flag} a comma parts two numbers: type {text.replace(',0', '0')}.")
    return re.findall(r"[^\s,]+", text.strip("[]()"))


def read_truth(flag: str, text: str, advice: str = "true or false") -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise UsageError(f"{flag} takes no {text!r}: type {advice}.")
    return text.lower() in _TRUE


def read_number(flag: str, text: str) -> float:
    try:
        in_millions = re.fullmatch(r"[1-9]\d{0,2}(,\d{3}){2,}", text)
        return float(text.replace(",", "") if in_millions else text)
    except ValueError:
        advice = "such as 0.5 or 1e-3"
        if re.fullmatch(r"-?\d+,\d+", text):
            thousands = re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)
            advice = f"so type {text.replace(',', '.')}" + f" or {text.replace(',', '')}" * bool(
                thousands
            )
        raise UsageError(f"{flag} takes a number, {advice}, not {text!r}.") from None
