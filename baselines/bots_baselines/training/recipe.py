"""What a training is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bots_baselines.policy_file import MAX_HOLD, PolicyFile
from bots_env import Between, Bots
from bots_env.authoring import Scenario, Settings
from bots_env.errors import UsageError, real_number, whole_number
from bots_env.files import expanded


@dataclass(frozen=True)
class Recipe:
    """Train one policy for all the seats named `learner`, and export it.

    Join line-ups with + to share the worlds among them, as in --blue gatherer+raider+learner.
    If --out has a checkpoint, the run is resumed, and a flag left out takes the checkpoint's value.
    """

    out: Path = Path("policy.npz")
    """The policy file to write; its checkpoint and learning curve go beside it"""
    decisions: int = 7_000_000
    """Actions to learn from, over all learners"""
    seed: int = 0
    """Seeds the network and the worlds"""
    worlds: int = 256
    """Worlds played at once"""
    hold: int = 4
    """Cycles for which each action is held in training"""
    rollout: int = 32
    """Decisions by each learner between updates"""
    minibatch: int = 2560
    """Decisions in a gradient step"""
    epochs: int = 1
    """Passes over each rollout"""
    gamma: float = 0.985
    """Discount for each decision"""
    entropy: float = 0.005
    """Weight of the entropy bonus, which keeps the policy exploring"""
    max_spread: float | None = None
    """A cap on the actions' standard deviation, which that bonus can raise without end"""
    sparse_share: float = 0.8
    """Share of the reward that fades to the change in the margin or score. In Couriers, 0"""
    team_share: float = 0.0
    """Share of each learner's reward that fades to its team's mean. Where partners tell, 0.8"""
    fade: int = 4_000_000
    """Decisions over which those two shares rise from 0; with --start or where partners tell, 0"""
    rate: float = 3e-3
    """First learning rate; it falls towards 0. With --start or a local critic, 0.001"""
    hidden: tuple[int, ...] = (128, 64)
    """Widths of the ReLU layers"""
    memory: int = 0
    """Width of an LSTM, such as 64, whose output those layers get too; 0 for none"""
    critic: Literal["central", "local"] = "central"
    """What the critic sees: the whole team and a map of the world, or one agent's observation"""
    league: tuple[str, ...] = ()
    """Opponents to be joined by past copies of the learner; repeat one to favour it"""
    snapshot_every: int = 5_000_000
    """Decisions between the copies of the learner that join the league"""
    start: str | None = None
    """A policy file, or the name of a shipped network, to begin from"""
    threads: int = 1
    """Threads for torch"""
    overwrite: bool = False
    """Replace the files at --out even if they are not this run's"""

    def __post_init__(self) -> None:
        whole_number("decisions", self.decisions, 1, 10**12)
        whole_number("seed", self.seed, 0, 2**20)
        whole_number("worlds", self.worlds, 1, 2**16)
        whole_number("hold", self.hold, 1, MAX_HOLD)
        whole_number("rollout", self.rollout, 2, 4096)
        whole_number("minibatch", self.minibatch, 2, 2**20)
        whole_number("epochs", self.epochs, 1, 100)
        real_number("gamma", self.gamma, 0, 1)
        real_number("entropy", self.entropy, 0, 1)
        if self.max_spread is not None:
            real_number("max_spread", self.max_spread, 0.01, 100)
        real_number("sparse_share", self.sparse_share, 0, 1)
        real_number("team_share", self.team_share, 0, 1)
        whole_number("fade", self.fade, 0, 10**12)
        whole_number("snapshot_every", self.snapshot_every, 1, 10**12)
        real_number("rate", self.rate, 0, 1)
        whole_number("threads", self.threads, 1, 256)
        whole_number("the number of hidden layers", len(self.hidden), 0, 8)
        for width in self.hidden:
            whole_number("hidden", width, 1, 1024)
        whole_number("memory", self.memory, 0, 1024)
        object.__setattr__(self, "out", expanded(self.out))
        if self.out.suffix != ".npz":
            raise UsageError(f"out must name a .npz file, not {str(self.out)!r}.")

    def choices(self) -> dict[str, object]:
        """Those that make it this run and no other. The rest may change when it is resumed."""
        free = ("out", "decisions", "threads", "overwrite")
        return {name: value for name, value in vars(self).items() if name not in free}

    @property
    def checkpoint(self) -> Path:
        return self.out.with_suffix(".checkpoint.pt")

    @property
    def curve(self) -> Path:
        return self.out.with_suffix(".png")

    @property
    def table(self) -> Path:
        return self.out.with_suffix(".csv")


@dataclass(frozen=True, kw_only=True)
class Course:
    """All that a command asks to be trained, checked and with its defaults filled in."""

    scenario: Scenario[Settings]
    line_ups: Sequence[Bots]  # the seats that they leave to the caller are trained
    vary: Mapping[str, Between | Sequence[float | str]]
    recipe: Recipe
    start: PolicyFile | None
    flags: dict[str, object]  # the line-up, choices, settings and `vary`, as plain data
    files: dict[str, str]  # a digest of the start, and of what the game and the opponents read
