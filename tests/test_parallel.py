import pytest

from pca_jax.parallel import core_count, map_streams


@pytest.mark.parametrize(
    ("weights", "shares"),
    [([1, 1], [4, 4]), ([1, 15], [1, 8]), ([3, 1], [6, 2]), ([1] * 20, [1] * 20)],
)
def test_streams_share_the_cores_by_weight(monkeypatch, weights, shares):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert map_streams(lambda _: core_count(), weights, "", weight=int) == shares
    assert core_count() == 8
