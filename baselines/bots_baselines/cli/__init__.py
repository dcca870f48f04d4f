"""The `bots-env` command. Each command is a module here, with a `main(arguments)`."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

COMMANDS = {
    "watch": "Play a match in a window, or record it",
    "evaluate": "Score a line-up over many seeded episodes",
    "tournament": "Play every policy against every other",
    "suite": "Score a policy on the benchmark's frozen tasks",
    "replay": "Show a replay, or write it as a player, a video or a figure",
    "behaviours": "Run the experiments that reproduce the original's observations",
    "train": "Train a policy with PPO and export it",
    "launch": "Train with EPyMARL, on-policy or HARL, from a clone of it",
}

_MISTAKE, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is reported in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run(*(sys.argv[1:] if arguments is None else arguments))
        finally:
            _flush()
    except KeyboardInterrupt:
        print("\nbots-env: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough
        return _BROKEN_PIPE
    except OSError as error:
        file = f"{error.filename}: " if error.filename else ""
        reason = error if error.strerror is None else f"{error.strerror}."
        print(f"bots-env: {file}{reason}", file=sys.stderr)
    except MemoryError:
        print("bots-env: Out of memory. Use fewer worlds, agents or slots.", file=sys.stderr)
    return _MISTAKE


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again as it exits, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _run(command: str = "--help", *rest: str) -> int:
    if command in ("-h", "--help"):
        print("usage: bots-env COMMAND [GAME] [flags]\n")
        print(*(f"  {name:<12}{meaning}" for name, meaning in COMMANDS.items()), sep="\n")
        print("\nFor the games: bots-env watch --help. For the flags: bots-env watch GAME --help")
        return 0

    from bots_env.errors import UsageError, unknown  # here, so that main catches a Ctrl-C
    from bots_env.files import exiting_cleanly

    try:
        if command not in COMMANDS:
            raise UsageError(unknown("command", command, COMMANDS))
        with exiting_cleanly():
            importlib.import_module(f"{__name__}.{command}").main(list(rest))
    except UsageError as error:
        print(f"bots-env: {error}", file=sys.stderr)
        return _MISTAKE
    return 0
