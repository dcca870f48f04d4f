"""Discs, walls, contacts and who sees whom. Nothing here knows of food, friends or teams."""
