import os

import pytest

from pca_jax.running import accelerators

ASKED, REFUSED = (f"--xla_gpu_deterministic_ops={value}" for value in ("true", "false"))


@pytest.mark.parametrize(
    ("has_plugin", "given", "expected"),
    [(True, "--other", f"--other {ASKED}"), (True, REFUSED, REFUSED), (False, "", "")],
)
def test_a_gpu_is_made_repeatable_and_shared(monkeypatch, has_plugin, given, expected):
    monkeypatch.setattr(os, "environ", {"XLA_FLAGS": given})
    monkeypatch.setattr(accelerators, "find_spec", lambda _: has_plugin)
    accelerators.prepare_accelerators()
    assert os.environ == {"XLA_FLAGS": expected, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
