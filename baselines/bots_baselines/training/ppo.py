"""One PPO run: what happens around its updates, and the files that it writes."""

import contextlib
import logging
import math
import re
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from bots_baselines import plots
from bots_baselines.policy_file import MAX_BYTES
from bots_baselines.training.batches import Episode
from bots_baselines.training.checkpoint import Checkpoint, OtherRunError
from bots_baselines.training.curve import Point, write_table
from bots_baselines.training.league import League
from bots_baselines.training.model import export, make_model
from bots_baselines.training.recipe import Course
from bots_env.authoring import Array
from bots_env.errors import UsageError

Report = Callable[[float], None]
"""Called after each update with the share of the decisions that is made."""

_CHECKPOINT_SECONDS = 30
_DIVERGED = (
    "The training has diverged: the network's numbers are no longer finite. Any files are from "
    "before that. Start afresh with a lower --rate or --entropy."
)


class Run:
    """A training, and all that it has so far."""

    def __init__(self, course: Course) -> None:
        self.course, self.scenario, self.recipe = course, course.scenario, course.recipe
        self.curve: list[Point] = []
        self.league: League | None = None
        line_ups = course.line_ups
        if self.recipe.league:
            self.league = League(self.recipe.league, self.scenario.settings)
            line_ups = [self.league.seated(bots) for bots in line_ups]
        torch.set_num_threads(self.recipe.threads)
        torch.distributions.Distribution.set_default_validate_args(False)  # 3% of a training
        with _naming_failures():
            self.model = make_model(
                self.scenario, line_ups, self.recipe, vary=course.vary, start=course.start
            )
        if sum(a.nbytes for a in export(self.model, self.scenario).arrays.values()) > MAX_BYTES:
            raise UsageError(f"The policy would take over {MAX_BYTES >> 20} MiB; lower --hidden.")
        self.decisions_per_update: int = self.recipe.rollout * self.model.env.num_envs

    def restore(self, stored: Checkpoint) -> None:
        """Take over what a checkpoint of the same course has learned.

        Raises:
            OtherRunError: Its network or league does not fit.
        """
        try:
            self.model.policy.load_state_dict(stored.network)
            self.model.policy.optimizer.load_state_dict(stored.optimiser)
            if self.league is not None:
                self.league.restore(stored.league or {})
        except (KeyError, RuntimeError, ValueError) as error:
            path = self.recipe.checkpoint
            raise OtherRunError(f"{path} is damaged, or its game has changed.") from error
        self.model.num_timesteps, self.curve = stored.decisions, list(stored.curve)

    def train(self, report: Report) -> None:
        """Learn until the recipe's decisions are made, and write the four files."""
        model, recipe, made = self.model, self.recipe, self.model.num_timesteps
        if made < recipe.decisions:
            # A resumed run draws new episodes and new noise, not those that it began with.
            model.set_random_seed(int(np.random.default_rng([recipe.seed, made]).integers(2**30)))
            with _naming_failures():
                model.learn(recipe.decisions - made, Coach(self, report), reset_num_timesteps=False)
        else:
            logging.getLogger("bots_env").warning(
                "It has made %s decisions already; to go on, raise --decisions", f"{made:,}"
            )
        self.save()
        report(1)
        is_own = plots.is_curve_of(self.curve, recipe.curve)
        plots.learning_curve(self.curve, recipe.curve, recipe.overwrite or is_own)

    def save(self) -> None:
        """Write the checkpoint, the policy and the table."""
        policy = export(self.model, self.scenario)
        if not all(np.isfinite(a).all() for a in policy.arrays.values()):
            raise UsageError(_DIVERGED)
        checkpoint = Checkpoint(
            game=self.scenario.name,
            flags=self.course.flags,
            files=self.course.files,
            goal=self.recipe.decisions,
            decisions=self.model.num_timesteps,
            network=self.model.policy.state_dict(),
            optimiser=self.model.policy.optimizer.state_dict(),
            curve=self.curve,
            league=None if self.league is None else self.league.stored(),
        )

        def write_both() -> None:
            checkpoint.save(self.recipe.checkpoint)
            policy.save(self.recipe.out)

        try:
            write_both()
        except (KeyboardInterrupt, SystemExit):  # one without the other could not be resumed
            write_both()
            raise
        write_table(self.curve, self.recipe.table)


class Coach(BaseCallback):  # type: ignore[misc]
    """Between PPO's updates it fades the rewards, tends the league, reports and saves.

    It adds a point to the curve whenever as many episodes have ended as there are worlds.
    """

    def __init__(self, run: Run, report: Report) -> None:
        super().__init__()
        self._run, self._report, self._saved = run, report, time.monotonic()
        self._began = time.monotonic() - (run.curve[-1]["seconds"] if run.curve else 0)
        self._ended: list[Episode] = []
        self._cut_short: list[list[Array]] = []
        self._n_written = len(run.curve)

    def _on_rollout_start(self) -> None:
        run, recipe, decisions = self._run, self._run.recipe, self.model.num_timesteps
        faded = min(decisions / recipe.fade, 1) if recipe.fade else 1
        for batch in self.training_env.batches:
            batch.sparse_share = recipe.sparse_share * faded
            batch.team_share = recipe.team_share * faded
        if run.league is not None:
            before = max(decisions - run.decisions_per_update, 0)
            is_due = decisions // recipe.snapshot_every > before // recipe.snapshot_every
            label = f"snapshot {decisions:,}"
            if is_due and label not in run.league.copies:  # a resumed run may have it
                run.league.add(label, export(self.model, run.scenario))
            run.league.reweigh()
        self._report(decisions / recipe.decisions)
        # A table with no checkpoint would look like a user's file, so the first point saves both.
        is_first = bool(run.curve) and not self._n_written
        if is_first or time.monotonic() - self._saved > _CHECKPOINT_SECONDS:
            run.save()
            self._saved = time.monotonic()
        elif len(run.curve) > self._n_written:
            write_table(run.curve, recipe.table)
        self._n_written = len(run.curve)

    def _on_step(self) -> bool:
        step = self.model.rollout_buffer.pos
        if self.locals["dones"].any():
            self._note_time_limits(step)
        if self._cut_short and step == self._run.recipe.rollout - 1:
            self._bootstrap(self.locals["rewards"])
        batches = self.training_env.batches
        for batch in batches:
            if self._run.league is not None:
                for episode in batch.episodes:
                    self._run.league.record(episode.members, episode.payoff)
            self._ended += batch.episodes
            batch.episodes.clear()
        if len(self._ended) >= sum(batch.num_worlds for batch in batches):
            self._add_point()
        return True

    def _note_time_limits(self, step: int) -> None:
        rows, last = self.training_env.cut_short()
        if len(rows):
            memory = self.locals["lstm_states"].vf if self._run.recipe.memory else ()
            own = [part[0, rows].numpy() for part in memory]
            self._cut_short.append([np.full(len(rows), step), rows, last, *own])

    def _bootstrap(self, rewards: Array) -> None:
        """At each time limit, pay the value of what would have followed.

        This is done in a rollout's last step, whose `rewards` are not in the buffer yet. To call
        the critic at each time limit would take 3% of a training.
        """
        steps, rows, last, *memory = map(np.concatenate, zip(*self._cut_short, strict=True))
        arguments = [torch.from_numpy(last)]
        if memory:
            arguments += [tuple(torch.from_numpy(m)[None] for m in memory), torch.zeros(len(rows))]
        with torch.no_grad():
            values = self.model.policy.predict_values(*arguments).numpy()
        paid = self.model.rollout_buffer.rewards
        paid[-1] = rewards
        paid[steps, rows] += self._run.recipe.gamma * values[:, 0]
        rewards[:], self._cut_short = paid[-1], []

    def _add_point(self) -> None:
        game = self._run.scenario
        point = {"decisions": self.num_timesteps, "seconds": time.monotonic() - self._began}
        point["return"] = float(np.mean([episode.mean_return for episode in self._ended]))
        for name, *events in game.success_rates:
            good, bad = (sum(episode.events[event] for episode in self._ended) for event in events)
            point[name] = good / (good + bad) if good + bad else math.nan
        if game.payoff_name in game.measures:
            point[game.payoff_name] = float(np.mean([episode.payoff for episode in self._ended]))
        self._run.curve.append(point)
        self._ended = []


@contextlib.contextmanager
def _naming_failures() -> Iterator[None]:
    """torch reports a lack of memory, and a NaN, only in the words of a general error."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if "can't allocate memory" in str(error) or "not enough memory" in str(error):
            raise MemoryError from error
        if re.match(
            r"probability tensor contains|The action of \w+( in world \d+)? must be finite",
            str(error),
        ):
            raise UsageError(_DIVERGED) from error
        raise
