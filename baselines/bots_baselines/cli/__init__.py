"""The `bots-env` command. Each command is a module here, with a `main(arguments)`."""

import importlib
import sys
from collections.abc import Sequence

COMMANDS = {
    "watch": "Play a match in a window, or record it",
    "evaluate": "Score a line-up over many seeded episodes",
    "tournament": "Play every policy against every other",
    "behaviours": "Run the experiments that reproduce the original's observations",
    "train": "Train a policy with PPO and export it",
}

_MISTAKE, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _run(*(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        print("\nbots-env: interrupted", file=sys.stderr)
        return _INTERRUPTED


def _run(command: str = "--help", *rest: str) -> int:
    if command in ("-h", "--help"):
        print("usage: bots-env COMMAND [GAME] [flags]\n")
        print(*(f"  {name:<12}{meaning}" for name, meaning in COMMANDS.items()), sep="\n")
        print("\nFor the games: bots-env watch --help. For the flags: bots-env watch GAME --help")
        return 0

    from bots_env.errors import UsageError, unknown  # slow enough to be interrupted

    try:
        if command not in COMMANDS:
            raise UsageError(unknown("command", command, COMMANDS))
        importlib.import_module(f"{__name__}.{command}").main(list(rest))
    except (UsageError, OSError) as error:
        print(f"bots-env: {error}", file=sys.stderr)
        return _MISTAKE
    return 0
