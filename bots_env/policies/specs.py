"""A policy with a label and arguments, and how one is written in a line-up."""

import ast
import re
from pathlib import Path
from typing import Any, Self

from bots_env.errors import UsageError, UsageTypeError
from bots_env.files import expanded
from bots_env.importing import is_file, source_files, split_python_file
from bots_env.policies.installed import policy_names

_PLAYS_FILES = "learned"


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
        self, policy: Any, /, *arguments: Any, label: str | None = None, **keywords: Any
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
        pieces, entries, start = re.split("([,+])", text), [""], 0
        while start < len(pieces):
            runs = ["".join(pieces[start:end]) for end in range(start + 1, len(pieces) + 1)]
            taken = 0 if runs[0] in ",+" else _whole_entry(runs)
            if runs[taken] == separator:
                entries.append("")
            else:
                entries[-1] += runs[taken]
            start += taken + 1
        return [entry.strip() for entry in entries]

    @property
    def file(self) -> Any:
        """The policy file that it plays, or None."""
        return self.keywords.get("file") if self.policy == _PLAYS_FILES else None

    def sources(self) -> dict[str, list[Path]]:
        """The user's files that it is made from: its code, and each file that an argument names."""
        texts = _texts_in([*self.arguments, *self.keywords.values()])
        found = {text: [expanded(text)] for text in texts if is_file(text)}
        is_imported = isinstance(self.policy, str) and ":" in self.policy
        return found | ({self.policy: source_files(self.policy)} if is_imported else {})


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts_in(part)]
    return [value] if isinstance(value, str) else []


def checked_label(label: Any) -> str:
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


def _read_arguments(call: str, entry: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
    def value(node: ast.expr) -> Any:
        text = ast.unparse(node)
        if any(
            isinstance(part, ast.Constant) and re.search("[\a-\r]", str(part.value))
            for part in ast.walk(node)
        ):
            raise UsageError(f"In {entry} a backslash is an escape: write a path with /.")
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            raise UsageError(f"In {entry}, {text} is no Python literal. {advice}") from None

    advice = "Write arguments as in 'mine:Net(\"a.pt\", greedy=True)', quotes and all."
    node = _as_call(call)
    names = [keyword.arg for keyword in node.keywords] if node else []
    if node is None or None in names or len(set(names)) < len(names):
        raise UsageError(f"The arguments of {entry} cannot be read. {advice}")
    keywords = {str(keyword.arg): value(keyword.value) for keyword in node.keywords}
    return tuple(map(value, node.args)), keywords


def _whole_entry(runs: list[str]) -> int:
    """Which of these ever longer texts is the first entry."""
    entries = [_split_label(run)[1] for run in runs]
    for k in reversed(range(len(runs))):
        if is_file(entries[k]):
            return k
    first = next((k for k, entry in enumerate(entries) if split_python_file(entry)[0]), 0)
    for k in range(first, len(runs)):
        call = _split_call(entries[k])[1]
        if not call or _as_call(call) or (k == first and entries[k].endswith(".npz")):
            return k
    return len(runs) - 1
