"""The games, and the contract that a game fulfils: see `scenario.Scenario`."""
