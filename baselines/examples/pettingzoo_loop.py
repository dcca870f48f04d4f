"""A bare PettingZoo loop: your code plays red, and the environment plays blue."""

from bots_baselines import Raider
from bots_env import gatherers_v0


def main() -> None:
    env = gatherers_v0.parallel_env(bots={"blue": "gatherer"})
    policy = Raider(env.settings, seed=0)  # any function from an observation to an action
    observations, _ = env.reset(seed=0)
    while env.agents:
        actions = {agent: policy(observations[agent]) for agent in env.agents}
        observations, _rewards, _terminations, _truncations, _infos = env.step(actions)
    red, blue = env.world.scores
    print(f"red {red}, blue {blue}")


if __name__ == "__main__":
    main()
