"""Reading the values of flags: numbers, truths, lists, and the ranges of `--vary`.

A value with one clear meaning is read. One that could mean two things is refused with what to type.
"""

import dataclasses
import decimal
import re
import sys
from collections.abc import Sequence

from bots_env import Between
from bots_env.authoring import Settings
from bots_env.errors import UsageError

Range = Between | Sequence[float | str]

_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_MOST_DIGITS = 30
_EXAMPLE = "as in --vary sight=40..90 n_blue=2,3,4"
_NAME_AND_EQUALS = r"(?<![\w.-])([A-Za-z_][\w-]*)\s*="
_BETWEEN_ENDS = r"\s*(?:\.{2,3}|\u2026|(?<=\d)[-:\u2013])\s*"  # 40..90, 40...90, 40-90 or 40:90


def read_whole_number(flag: str, text: str) -> int:
    """Such as 10000, 10,000 or 1e4."""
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


def read_number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(
            f"{flag} takes a number without commas, such as 0.5, 1500 or 1e-3, not {text!r}."
        ) from None


def read_truth(flag: str, text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise UsageError(f"{flag} takes true or false, not {text!r}.")
    return text.lower() in _TRUE


def split_list(flag: str, text: str) -> list[str]:
    if re.search(r",0\d", text):
        raise UsageError(f"In {flag} a comma parts two numbers: type {text.replace(',0', '0')}.")
    return re.findall(r"[^\s,]+", text.strip("[]()"))


def read_vary(words: Sequence[str], settings: Settings) -> dict[str, Range]:
    """From the words of `--vary` to the `vary` of an environment, which checks the values."""
    fields = {field.name: field for field in dataclasses.fields(settings)}
    before, *pairs = re.split(_NAME_AND_EQUALS, " ".join(words))
    if before.strip() or not pairs:
        raise UsageError(
            f"--vary takes a setting's name and =, {_EXAMPLE}; not {before.strip()!r}."
        )
    vary = {}
    for typed, text in zip(pairs[::2], pairs[1::2], strict=True):
        name = typed if typed in fields else typed.replace("-", "_").lower()
        if name not in fields:
            raise UsageError(settings.no_such_setting(name, "setting to vary"))
        if name in vary:
            raise UsageError(f"--vary has {name} twice.")
        vary[name] = _read_range(fields[name], text.strip(" ,;"), settings)
        _warn_if_overridden(fields[name], settings)
    return vary


def _read_range(field: dataclasses.Field[object], text: str, settings: Settings) -> Range:
    flag = f"--vary {field.name}"
    if not text:
        raise UsageError(f"{flag} has no values; give some, {_EXAMPLE}.")
    if field.metadata["choices"]:
        return split_list(flag, text)
    if isinstance(field.default, bool):
        return [read_truth(flag, part) for part in split_list(flag, text)]
    read = read_whole_number if settings.is_whole(field.name) else read_number
    ends = re.split(_BETWEEN_ENDS, text.strip("[]()"))
    if len(ends) == 1:
        values = [read(flag, part) for part in split_list(flag, text)]
        usual = getattr(settings, field.name) or field.default
        if isinstance(usual, int | float) and not text.startswith(("[", "(")):
            _check_commas(flag, text, usual)
        return values
    if len(ends) > 2 or not all(ends):
        raise UsageError(f"{flag} takes one range or one list, {_EXAMPLE}; not {text!r}.")
    low, high = (read(flag, end) for end in ends)
    dotted = re.search(r"\.\.\.(\d+)$", text.strip("[]()"))  # its third dot may be a decimal point
    if dotted and read is read_number and low <= float(f".{dotted[1]}"):
        raise UsageError(
            f"{flag}={text} is unclear: type {low:g}..0.{dotted[1]} or {low:g}..{dotted[1]}."
        )
    if not low <= high:
        raise UsageError(f"{flag} takes the lower end first, not {text}.")
    return Between(low, high)


def _check_commas(flag: str, text: str, usual: float) -> None:
    """Refuse a list such as 1,500 or 0,5 where, read as one number, it is nearer the usual."""
    for head, tail in re.findall(r"(?<![\w.])(?=(\d{1,3}),(\d+)(?![\d.e]))", text):
        if head == "0":
            joined = f"0.{tail}"
            is_unclear = 0 < usual < 1
        else:
            joined = head + tail
            is_unclear = len(tail) == 3 and usual**2 > int(head) * int(joined)
        if is_unclear:
            raise UsageError(
                f'In {flag}, {head},{tail} is unclear: type {joined} for one number, or "{head}, '
                f'{tail}" with a space for two.'
            )


def _warn_if_overridden(field: dataclasses.Field[object], settings: Settings) -> None:
    """A varied setting's own flag has no effect, unless it sets the most discs or cycles."""
    if field.name == "max_cycles" or getattr(settings, field.name) == field.default:
        return
    try:
        usual = settings.from_dict(dataclasses.asdict(settings) | {field.name: field.default})
    except UsageError:
        return
    if usual.n_discs == settings.n_discs:
        flag = field.name.replace("_", "-")
        print(f"bots-env: --vary draws {field.name}, so --{flag} has no effect.", file=sys.stderr)
