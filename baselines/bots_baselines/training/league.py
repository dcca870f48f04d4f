"""A league: baselines and past copies of the learner, of which the hardest are drawn most."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

from bots_baselines.learned import Learned
from bots_baselines.policy_file import PolicyFile
from bots_env import Bots, Pool
from bots_env.authoring import Settings

LEAGUE = "league"
"""In a line-up, the seats that the league plays."""

KEPT = 6
"""So many of the newest copies stay in the league, and the others retire."""

FOCUS = 3.0
"""How many times as often the hardest member is drawn as the easiest, other things being equal."""

MEMORY = 300
"""About how many of the latest episodes against a member count."""


@dataclasses.dataclass
class Standing:
    """How the learner has lately done against one member."""

    payoff: float = 0.0
    episodes: int = 0


class League:
    """Each baseline has a share for each time that it is listed, and the copies share one.

    A share is multiplied by 1 for the member against which the learner does best, up to `FOCUS`
    for the one against which it does worst. So no member is forgotten once it is beaten.
    """

    def __init__(self, baselines: Sequence[str], settings: Settings) -> None:
        self._shares, self._settings = Counter(baselines), settings
        self.pool = Pool({name: name for name in self._shares}, self._shares)
        self.copies: dict[str, PolicyFile] = {}
        self.standings = {name: Standing() for name in self._shares}

    def seated(self, bots: Bots) -> Bots:
        """The line-up, with the pool wherever it names the league."""
        return {key: self.pool if who == LEAGUE else who for key, who in bots.items()}

    def add(self, label: str, network: PolicyFile) -> None:
        """Take in a copy of the learner, which is drawn after the next `reweigh`."""
        self.pool.add(label, Learned.of(network, self._settings, label), 0)
        self.copies[label], self.standings[label] = network, Standing()
        for retired in list(self.copies)[:-KEPT]:
            del self.copies[retired], self.standings[retired]

    def record(self, members: Sequence[int], payoff: float) -> None:
        """Count an episode against the members that have these places in the pool."""
        labels = {self.pool.names[member] for member in members}
        for standing in (self.standings[label] for label in labels & self.standings.keys()):
            standing.episodes += 1
            standing.payoff += (payoff - standing.payoff) / min(standing.episodes, MEMORY)

    def reweigh(self) -> None:
        """A member that has not been met yet counts as the hardest."""
        met = [standing.payoff for standing in self.standings.values() if standing.episodes]
        best, worst = max(met, default=0), min(met, default=0)
        weights = dict.fromkeys(self.pool.names, 0.0)
        for label, standing in self.standings.items():
            hardness = 1.0
            if standing.episodes and best > worst:
                hardness = (best - standing.payoff) / (best - worst)
            share = self._shares[label] or 1 / len(self.copies)
            weights[label] = share * (1 + (FOCUS - 1) * hardness)
        self.pool.weights = weights

    def stored(self) -> dict[str, Any]:
        """As plain data, for a checkpoint."""
        return {
            "snapshots": {label: each.to_bytes() for label, each in self.copies.items()},
            "standings": {label: vars(each) for label, each in self.standings.items()},
        }

    def restore(self, stored: dict[str, Any]) -> None:
        """Take what `stored` gave, into a league that has only its baselines."""
        for label, contents in stored["snapshots"].items():
            self.add(label, PolicyFile.from_bytes(contents))
        self.standings = {label: Standing(**stored["standings"][label]) for label in self.standings}
        self.reweigh()
