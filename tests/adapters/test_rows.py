import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bots_env import tag_v0
from bots_env.adapters.rows import RowInfos


@given(
    st.lists(st.tuples(st.sampled_from([0, 0.05, 0.2, 1]), st.booleans()), min_size=3, max_size=9),
    st.integers(0, 99),
)
def test_each_row_has_its_own_numbers_whatever_has_changed_or_was_written_in_it(steps, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(40)
    infos, earlier = RowInfos(tag_v0.batch_env(10, n_agents=4), order), []
    scores, flags = np.zeros((10, 4), np.float32), np.zeros(10, bool)
    was_wide = False
    for share, has_state in steps:
        news = rng.choice(np.float32([1, -0.0, 0.0, np.nan]), (10, 4))
        scores = np.where(rng.random((10, 4)) < share, news, scores)
        flags = flags ^ (rng.random(10) < share / 2)
        more = {"state": rng.random((10, 3))} if has_state and share == 1 else {}
        info = {"score": scores, "__dict__": flags, **more}
        rows = infos.of(info)
        assert infos._kept or share or not earlier or was_wide
        was_wide = bool(more)
        for row, (w, seat) in zip(rows, zip(*divmod(order, 4), strict=True), strict=True):
            own = {"score": scores[w, seat], "__dict__": flags[w]}
            np.testing.assert_equal(row, own | {name: more[name][w] for name in more})
            assert (list(row), type(row), type(row["score"])) == (list(info), dict, float)
            row["episode"], row["score"] = {}, -1
        earlier += rows
    assert len(set(map(id, earlier))) == len(earlier)
