"""Hypothesis strategies for legal settings, from ordinary to extreme."""

from hypothesis import reject
from hypothesis import strategies as st

from bots_env import UsageError, couriers_v0, friendly_v0, gatherers_v0, tag_v0

GAMES = (friendly_v0, gatherers_v0, gatherers_v0, tag_v0, couriers_v0)
TEAMS = ("red", "blue")
SHARES = st.sampled_from([1, 1, 0.5, 1e-9])


@st.composite
def environments(draw, games=GAMES, **fixed):
    game = draw(st.sampled_from(games))
    radius = draw(st.sampled_from([0.001, 0.7, 5.0, 5000.0]))

    def length(*radii):
        return min(max(draw(st.sampled_from(radii)) * radius, 0.001), 1e6)

    settings = {
        "radius": radius,
        "width": length(14, 20, 60, 1e9),
        "height": length(14, 20, 60, 2.5),
        "sight": length(12, 0.01, 1, 1e5),
        "max_speed": length(0.8, 0.01, 3, 50, 1e5),
        "max_acceleration": length(0.2, 5, 1e5),
        "slots": draw(st.integers(1, 9)),
        "continuous_actions": draw(st.booleans()),
        "max_cycles": None,
    }
    if game is friendly_v0:
        settings["n_agents"] = draw(st.sampled_from([1, 2, 3, 9, 22, 50, 300]))
    elif game is tag_v0:
        settings |= {
            "n_agents": draw(st.sampled_from([2, 3, 9, 22, 50, 300])),
            "n_it": draw(st.sampled_from([1, 2, 8, 21])),
            "it_speed": draw(SHARES.filter(lambda share: share >= 0.001)),
            "wait_cycles": draw(st.sampled_from([0, 1, 10])),
            "start_speed": draw(st.sampled_from([0, 0.5, 1])),
        }
    elif game is couriers_v0:
        settings |= {
            "n_agents": draw(st.sampled_from([2, 4, 10, 150])),
            "n_parcels": draw(st.sampled_from([1, 5, 12, 40])),
            "told": draw(st.sampled_from(["courier", "partner"])),
            "shown_cycles": draw(st.sampled_from([None, 1, 5])),
            "reward": draw(st.sampled_from(["dense", "sparse"])),
            "depot_size": length(2.2, 4, 20),
            "reach": length(0.4, 0.02, 3),
            "load_cycles": draw(st.sampled_from([0, 1, 10])),
        }
    else:
        settings |= {
            "n_red": draw(st.sampled_from([3, 0, 1, 10, 150])),
            "n_blue": draw(st.sampled_from([3, 0, 1, 10, 150])),
            "n_food": draw(st.integers(1, 12)),
            "stationary_food": draw(st.booleans()),
            "base_size": length(2.2, 4, 6),
            "reach": length(0.4, 0.02, 10),
            "carry_cycles": draw(st.sampled_from([1, 3, 20])),
            "rest_cycles": draw(st.sampled_from([0, 1, 10])),
            "drop_angle": draw(st.floats(-360, 360)),
            "reward": draw(st.sampled_from(["net", "dense", "sparse", "potential", "zero_sum"])),
            "win_reward": draw(st.sampled_from([0, 10])),
            "blocked_drop": draw(st.sampled_from(["hold", "beyond"])),
            "n_obstacles": draw(st.sampled_from([0, 0, 1, 6])),
            **{f"{team}_{what}": draw(SHARES) for team in TEAMS for what in ("speed", "sight")},
        }
        if (settings | fixed)["reward"] != "sparse":
            settings["margin_weight"] = draw(st.sampled_from([0.1, 0, 3]))
    if game in (gatherers_v0, couriers_v0) and draw(st.booleans()):
        settings["message_bits"] = draw(st.integers(1, 8))
        settings["message_noise"] = draw(st.sampled_from([0, 0.2, 0.5]))
    try:
        env = game.parallel_env(**settings | fixed)
    except UsageError:
        reject()
    env.reset(seed=draw(st.integers(0, 2**64 - 1)))
    return env
