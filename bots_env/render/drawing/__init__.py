"""From a game's `Scene` and a view of its world to pixels. It needs no display."""
