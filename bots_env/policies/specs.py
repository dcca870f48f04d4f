"""A policy with a label and arguments, how a line-up writes one, and the installed names."""

import ast
import functools
import re
from importlib import metadata
from pathlib import Path
from typing import Self, cast

from bots_env.errors import UsageError, UsageTypeError
from bots_env.files import expanded
from bots_env.importing import is_file, source_files, split_python_file

_PLAYS_FILES = "learned"  # the installed policy that plays a policy file

_HOW_TO_CALL = "Write arguments as in 'mine:Net(\"a.pt\", greedy=True)', quotes and all."


@functools.cache
def installed_policies() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group="bots_env.policies")}


def policy_names() -> list[str]:
    """The names that installed packages have registered."""
    return sorted(installed_policies())


class PolicySpec:
    """How to make a policy, and what to call it. It goes wherever a policy does.

    Args:
        policy: Anything that `bots` takes. Given arguments, it is called with the settings and
            then them, once for each environment, and returns the policy.
        *arguments: For that call.
        label: Its name in tables and errors.
        **keywords: For that call.
    """

    def __init__(
        self, policy: object, /, *arguments: object, label: str | None = None, **keywords: object
    ) -> None:
        self.policy, self.arguments, self.keywords = policy, arguments, keywords
        self.label = None if label is None else checked_label(label)
        self.is_called = bool(arguments or keywords)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an entry of a line-up, such as `old=mine:Net("a.pt", greedy=True)`.

        Raises:
            UsageError: The label is empty, or the arguments are not Python literals.
        """
        label, entry = _split_label(text)
        target, call = _split_call(entry)
        is_path = not call and ":" not in entry and "/" in entry
        if entry.endswith(".py"):
            raise UsageError(f"Say what in {entry} is the policy, as in {entry}:Net.")
        if entry not in policy_names() and (is_path or entry.endswith(".npz") or is_file(entry)):
            return cls(_PLAYS_FILES, file=entry, label=entry if label is None else label)
        spec = cls(target, label=(entry or None) if label is None else label)
        if call:
            spec.arguments, spec.keywords = _read_arguments(call, entry)
            spec.is_called = True
        return spec

    @staticmethod
    def split(text: str, separator: str = ",") -> list[str]:
        """Cut a line-up at each comma, or plus, outside arguments and existing files' names."""
        pieces = re.split("([,+])", text)
        entries = [""]
        while pieces:
            count = 1 if pieces[0] in ("", ",", "+") else _pieces_in_first_entry(pieces)
            taken, pieces = "".join(pieces[:count]), pieces[count:]
            if taken == separator:
                entries.append("")
            else:
                entries[-1] += taken
        return [entry.strip() for entry in entries]

    @property
    def file(self) -> str | Path | None:
        """The policy file that it plays, or None."""
        if self.policy != _PLAYS_FILES:
            return None
        return cast(str | Path | None, self.keywords.get("file"))

    def sources(self) -> dict[str, list[Path]]:
        """The user's files that it is made from: its code, and each file that an argument names."""
        texts = _texts_in([*self.arguments, *self.keywords.values()])
        found = {text: [expanded(text)] for text in texts if is_file(text)}
        if isinstance(self.policy, str) and ":" in self.policy:
            found[self.policy] = source_files(self.policy)
        return found


def _texts_in(value: object) -> list[str]:
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts_in(part)]
    return [value] if isinstance(value, str) else []


def checked_label(label: object) -> str:
    if not isinstance(label, str) or not label.strip():
        raise UsageTypeError(f"A policy's label must be some text, not {label!r:.80}.")
    return label


def _split_label(text: str) -> tuple[str | None, str]:
    text = text.strip()
    labelled = re.fullmatch(r"([^=(:/\\]*)=(.*)", text, re.DOTALL)
    if labelled is None or is_file(text) or split_python_file(text)[0]:
        return None, text
    return labelled[1].strip(), labelled[2].strip()


def _split_call(entry: str) -> tuple[str, str]:
    _, bracket, rest = split_python_file(entry)[1].partition("(")
    return entry.removesuffix(bracket + rest).strip(), bracket + rest


def _as_call(call: str) -> ast.Call | None:
    try:
        node = ast.parse(f"_{call}", mode="eval").body
    except (SyntaxError, ValueError):
        return None
    return node if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _read_arguments(call: str, entry: str) -> tuple[tuple[object, ...], dict[str, object]]:
    node = _as_call(call)
    names = [keyword.arg for keyword in node.keywords] if node else []
    if node is None or None in names or len(set(names)) < len(names):
        raise UsageError(f"The arguments of {entry} cannot be read. {_HOW_TO_CALL}")
    keywords = {str(keyword.arg): _read_literal(keyword.value, entry) for keyword in node.keywords}
    return tuple(_read_literal(argument, entry) for argument in node.args), keywords


def _read_literal(node: ast.expr, entry: str) -> object:
    for part in ast.walk(node):  # a Windows path such as "runs\best.pt" has a control character
        if isinstance(part, ast.Constant) and re.search("[\a-\r]", str(part.value)):
            raise UsageError(f"In {entry} a backslash is an escape: write a path with /.")
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        text = ast.unparse(node)
        raise UsageError(f"In {entry}, {text} is no Python literal. {_HOW_TO_CALL}") from None


def _pieces_in_first_entry(pieces: list[str]) -> int:
    """How many pieces of a text that was cut at every comma and plus make up its first entry.

    The longest run that names a file wins. Otherwise it is the shortest run that has the whole name
    of any Python file, and whole arguments.
    """
    counts = range(1, len(pieces) + 1)
    runs = {count: _split_label("".join(pieces[:count]))[1] for count in counts}
    for count in reversed(counts):
        if is_file(runs[count]):
            return count
    fewest = next((count for count in counts if split_python_file(runs[count])[0]), 1)
    if runs[fewest].endswith(".npz"):
        return fewest
    for count in range(fewest, len(pieces)):
        call = _split_call(runs[count])[1]
        if not call or _as_call(call):
            return count
    return len(pieces)
