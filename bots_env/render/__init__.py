"""From a view of a world to pictures, plain windows and files."""

from bots_env.errors import UsageError


def check_pygame() -> None:
    """Call before importing a module that draws.

    pygame and pygame-ce install the same files, so a library that asks for the first breaks ours.
    """
    try:
        import pygame

        if getattr(pygame, "IS_CE", False):
            return
        trouble = "the older pygame is installed over it"
    except ImportError as error:
        trouble = f"it cannot be imported ({error})"
    raise UsageError(
        f"Drawing needs pygame-ce, but {trouble}. To mend that, run: "
        "pip uninstall -y pygame pygame-ce && pip install pygame-ce"
    )
