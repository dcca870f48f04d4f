"""Many worlds stepped together, with their seats. It runs any scenario and names none."""
