"""One PPO run: shared parameters, a curve, checkpoints and the exported policy."""

import contextlib
import dataclasses
import functools
import logging
import re
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecMonitor

from bots_baselines import plots
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training import checkpoint
from bots_baselines.training.blend import BlendedBatch
from bots_baselines.training.checkpoint import Point
from bots_baselines.training.recipe import Recipe
from bots_env import Bots
from bots_env.adapters.sb3 import SB3VecEnv
from bots_env.authoring import Scenario
from bots_env.errors import UsageError
from bots_env.files import expanded

Report = Callable[[int, list[Point]], None]
"""Called after each update with the decisions so far, and the curve."""

_FIRST_SEED = 2**31  # training never sees the small seeds that evaluations use
_FADE_DECISIONS = 10_000_000
_CHECKPOINT_SECONDS = 30
_MAX_ROLLOUT_BYTES = 16 * 2**30
_FREE_TO_CHANGE = ("out", "decisions", "threads", "overwrite")
_DIVERGED = (
    "The training has diverged: the network's numbers are no longer finite. Any files are from "
    "before that. Start afresh with a lower --rate or --entropy."
)


def train(
    scenario: Scenario[Any],
    line_ups: Mapping[str, Bots],
    files: dict[str, str],
    recipe: Recipe,
    report: Report,
    vary: Any = None,
) -> None:
    """Train the seats that the line-ups leave to the caller; resume if there is a checkpoint.

    `files` has a digest of each policy file in the line-ups.
    """
    torch.set_num_threads(recipe.threads)
    run = {name: value for name, value in vars(recipe).items() if name not in _FREE_TO_CHANGE}
    run = {"game": scenario.name, "line_ups": list(line_ups), **run, "files": files}
    run |= dataclasses.asdict(scenario.settings)
    run["vary"] = BlendedBatch(scenario, 1, {}, vary).vary.to_dict()
    make_model = functools.partial(_make_model, scenario, list(line_ups.values()), recipe, vary)
    with _naming_failures():
        model, curve = _start(scenario, make_model, recipe, run)

    def save() -> None:
        policy = export(model, scenario)
        if not all(np.isfinite(a).all() for a in (*policy.weights, *policy.biases, policy.spread)):
            raise UsageError(_DIVERGED)

        def write_both() -> None:
            checkpoint.save(recipe.checkpoint, run, model, curve)
            policy.save(recipe.out)

        try:
            write_both()
        except (KeyboardInterrupt, SystemExit):  # one without the other could not be resumed
            write_both()
            raise

    def after_update() -> None:
        faded = min(model.num_timesteps / _FADE_DECISIONS, 1)
        model.env.set_attr("sparse_share", recipe.sparse_share * faded)
        report(model.num_timesteps, curve)

    if model.num_timesteps < recipe.decisions:
        # A resumed run draws new episodes and new noise, not those that it began with.
        seed = int(np.random.default_rng([recipe.seed, model.num_timesteps]).integers(2**30))
        model.set_random_seed(_FIRST_SEED + seed)
        recorder = _Recorder(scenario.payoff_name, curve, save, after_update)
        with _naming_failures():
            model.learn(recipe.decisions - model.num_timesteps, recorder, reset_num_timesteps=False)
    save()
    report(model.num_timesteps, curve)
    plots.learning_curve(curve, recipe.curve)


def _start(
    scenario: Scenario[Any], make_model: Callable[[], PPO], recipe: Recipe, run: dict[str, Any]
) -> tuple[PPO, list[Point]]:
    """The run so far, provided that going on with it replaces no other work unasked."""
    model, log = make_model(), logging.getLogger("bots_env")
    if not recipe.checkpoint.exists():
        return model, []
    try:
        curve = checkpoint.restore(recipe.checkpoint, run, model, scenario.settings)
    except UsageError:
        if _has_replaced_its_opponent(model, scenario, recipe, run):
            raise UsageError(
                f"This run has replaced its opponent, {recipe.out}, with its own policy, so it "
                f"cannot be resumed. To start afresh against that, remove {recipe.checkpoint}."
            ) from None
        if not recipe.overwrite:
            raise
        log.warning("Starting afresh, as %s is not of this run", recipe.checkpoint)
        return make_model(), []
    if recipe.out.exists() and not recipe.overwrite and not _is_exported(model, scenario, recipe):
        raise UsageError(
            f"{recipe.out} is not the policy of {recipe.checkpoint}. Move it away, or add "
            "--overwrite to resume and replace it."
        )
    log.warning("Resuming from %s", recipe.checkpoint)
    return model, curve


def _has_replaced_its_opponent(
    model: PPO, scenario: Scenario[Any], recipe: Recipe, run: dict[str, Any]
) -> bool:
    if not any(expanded(file).resolve() == recipe.out.resolve() for file in run["files"]):
        return False
    try:
        checkpoint.restore(recipe.checkpoint, run | {"files": None}, model, scenario.settings)
    except UsageError:
        return False
    return _is_exported(model, scenario, recipe)


def _is_exported(model: PPO, scenario: Scenario[Any], recipe: Recipe) -> bool:
    try:
        found = PolicyFile.load(recipe.out, scenario.settings).weights
    except UsageError:
        return False
    own = export(model, scenario).weights
    return len(found) == len(own) and all(map(np.array_equal, found, own))


@contextlib.contextmanager
def _naming_failures() -> Iterator[None]:
    """torch has no classes of error for these, only its words."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if "can't allocate memory" in str(error) or "not enough memory" in str(error):
            raise MemoryError from error
        if re.match(
            r"Expected (parameter|value)|The action of \w+( in world \d+)? must be finite",
            str(error),
        ):
            raise UsageError(_DIVERGED) from error
        raise


def _make_model(
    scenario: Scenario[Any], line_ups: list[Bots], recipe: Recipe, vary: Any = None
) -> PPO:
    settings = scenario.settings
    if not settings.continuous_actions:
        raise UsageError("Train with continuous actions; the policy can then play either kind.")
    if (
        4 * recipe.rollout * recipe.worlds * settings.n_seats * settings.layout.size
        > _MAX_ROLLOUT_BYTES
    ):
        limit = _MAX_ROLLOUT_BYTES // 2**30
        raise UsageError(f"A rollout would take over {limit} GiB; use fewer worlds.")
    worlds = max(recipe.worlds // len(line_ups), 1)
    batches = [BlendedBatch(scenario, worlds, bots, vary) for bots in line_ups]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        return PPO(
            "MlpPolicy",
            VecMonitor(SB3VecEnv(*batches, hold=recipe.hold)),
            learning_rate=lambda remaining: recipe.rate * max(remaining, 0),
            n_steps=recipe.rollout,
            batch_size=recipe.minibatch,
            n_epochs=recipe.epochs,
            gamma=recipe.gamma,
            gae_lambda=0.85,
            ent_coef=recipe.entropy,
            seed=recipe.seed,
            device="cpu",
            policy_kwargs={
                "net_arch": list(recipe.hidden),
                "activation_fn": torch.nn.ReLU,
                "log_std_init": -0.5,
                "optimizer_kwargs": {"eps": 1e-5, "fused": True},
            },
        )


def export(model: PPO, scenario: Scenario[Any]) -> PolicyFile:
    """The actor of a PPO model whose layers are ReLU, without its critic."""
    policy = model.policy
    modules = [*policy.mlp_extractor.policy_net, policy.action_net]
    layers = [module for module in modules if isinstance(module, torch.nn.Linear)]
    return PolicyFile.of(
        scenario,
        weights=[layer.weight.detach().numpy().T for layer in layers],
        biases=[layer.bias.detach().numpy() for layer in layers],
        spread=policy.log_std.detach().exp().numpy(),
    )


class _Recorder(BaseCallback):  # type: ignore[misc]
    """Adds a point to the curve whenever as many episodes have ended as there are learners."""

    def __init__(
        self,
        payoff: str,
        curve: list[Point],
        save: Callable[[], None],
        after_update: Callable[[], None],
    ) -> None:
        super().__init__()
        self._payoff = payoff
        self._curve, self._save, self._after_update = curve, save, after_update
        self._saved = time.monotonic()
        self._began = self._saved - (curve[-1]["seconds"] if curve else 0)
        self._ended: list[Point] = []

    def _on_step(self) -> bool:
        for row in np.flatnonzero(self.locals["dones"]):
            info = self.locals["infos"][row]
            payoff = {self._payoff: info[self._payoff]} if self._payoff in info else {}
            self._ended.append({"return": float(info["episode"]["r"]), **payoff})
        if len(self._ended) >= self.training_env.num_envs:
            point = {"decisions": self.num_timesteps, "seconds": time.monotonic() - self._began}
            for name in self._ended[0]:
                point[name] = float(np.mean([episode[name] for episode in self._ended]))
            self._curve.append(point)
            self._ended = []
        return True

    def _on_rollout_start(self) -> None:
        self._after_update()
        if time.monotonic() - self._saved > _CHECKPOINT_SECONDS:
            self._save()
            self._saved = time.monotonic()
