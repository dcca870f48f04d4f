"""What a task of ours adds to its BenchMARL experiment: final measures, and state to resume."""

from typing import Any

import torch
from benchmarl.experiment import Callback

from bots_env.scenarios.variation import Between

_KEY = "bots_env"  # in a checkpoint


def final_measures(data: Any) -> dict[tuple[str, str], torch.Tensor]:
    """By group and name, the group's mean of each info key in each episode that ends in `data`."""
    after = data["next"]
    ended = after["done"][..., 0]
    return {
        (key[0], f"final_{key[2]}"): values[ended].float().mean((1, 2))
        for key, values in after.items(True, True)
        if isinstance(key, tuple) and key[1:-1] == ("info",) and ended.any()
    }


class Run(Callback):  # type: ignore[misc]
    """It is made before the experiment's worlds are, so that those of a resumed run start right."""

    def __init__(self, experiment: Any) -> None:
        self.experiment, task = experiment, experiment.task
        self._former = task.game.settings_type.former_defaults
        self._first_vary = task.stored_vary()
        stored: dict[str, Any] = {}
        if path := experiment.config.restore_file:
            stored = torch.load(path, map_location="cpu", mmap=True, weights_only=True)
            rules = stored[_KEY]["rules"] if _KEY in stored else self._former
            task.config = {**rules, **task.config}
        task.name = task.name  # a curriculum must not rename it
        experiment.task_name = task.name.lower()
        self.on_load_state_dict(stored)

        self.frames_before: int = stored["state"]["total_frames"] if stored else 0
        """Those that the run had collected when it was resumed."""

    def on_state_dict(self, state_dict: dict[str, Any]) -> None:
        task = self.experiment.task
        rules = {name: getattr(task.settings(), name) for name in self._former}
        state_dict[_KEY] = {"rules": rules, "first": self._first_vary, "vary": task.stored_vary()}

    def on_load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """The curriculum goes on, unless the run is resumed with a task that has another `vary`."""
        stored = state_dict.get(_KEY)
        if stored and stored["first"] == self._first_vary != stored["vary"]:
            self.experiment.task.vary = {
                name: Between(**given) if isinstance(given, dict) else given
                for name, given in stored["vary"].items()
            }

    def on_evaluation_end(self, rollouts: list[Any]) -> None:
        """BenchMARL logs only returns. A world that ends early plays on, which does not count."""
        run, logger = self.experiment, self.experiment.logger
        played = torch.cat([data[data["next", "done"][:, 0]][:1] for data in rollouts])
        finals = final_measures(played).items()
        means = {f"eval/{group}/{name}": values.mean().item() for (group, name), values in finals}
        logger.log(means, step=run.n_iters_performed)
        if logger.json_writer is not None:
            metrics = {f"{group}_{name}": values for (group, name), values in finals}
            step = run.total_frames // run.config.evaluation_interval
            logger.json_writer.write(run.total_frames, metrics, step)
