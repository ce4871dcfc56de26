import subprocess
import sys
import time

import pytest

from pca_jax import InputError
from pca_jax.running import cluster
from tests.runs import CLUSTER


def test_a_scheduler_that_is_killed_gives_a_message_and_no_hang():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], **pipes) as process:
        address = process.stdout.readline().strip()
        results = cluster.map_on_cluster(lambda s, _: time.sleep(s), None, [0, 600], address)
        try:
            assert next(results) == (0, None)
        finally:
            process.kill()
    start = time.monotonic()
    with pytest.raises(InputError, match="was lost"):
        next(results)
    assert time.monotonic() - start < 60


def test_a_worker_that_was_started_before_an_edit_refuses_its_jobs(monkeypatch):
    monkeypatch.setattr(cluster, "LOADED_SOURCE", "older")
    with pytest.raises(InputError, match="start the worker again"):
        cluster._run_packed(cluster.source_digest(), b"", None)
