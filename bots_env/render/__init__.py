"""From a view of a world to pictures, plain windows and files."""
