"""Finding a library's trainer, where the library tells an environment nothing of it."""

import inspect
from typing import Any


def caller_of_type(kind: type) -> Any:
    """The innermost instance of `kind` whose method is running in this thread, or None."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        is_method = frame.f_code.co_varnames[:1] == ("self",)
        if is_method and isinstance(owner := frame.f_locals.get("self"), kind):
            return owner
    return None
