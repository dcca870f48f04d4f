"""From a scene to pixels, windows and files. Only this package imports pygame."""
