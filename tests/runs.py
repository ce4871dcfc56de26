"""Small settings for end-to-end tests, and running the command line in a new process."""

import os
import subprocess
import sys
from dataclasses import replace

import pandas as pd

from pca_jax import Settings, override

SMALL = {
    "cohort.phantom_patients": "14",
    "recipe": "synergy",
    "modalities": "t2,adc",
    "views.shifts_mm": "-2,2",
    "views.cnn_sides_mm": "18,24",
    "views.cube_sides_mm": "12,16",
    "cnn.steps": "4",
    "cnn.batch_size": "16",
    "dictionary.atoms": "12",
    "dictionary.sparsity": "2",
    "dictionary.iterations": "4",
    "dictionary.batch_size": "64",
    "boosting.trees": "8",
    "boosting.depth": "2",
    "evaluation.folds": "3",
    "evaluation.resamples": "100",
}
SMALL_FLAGS = [f"--{name}={value}" for name, value in SMALL.items()]
MAIN = "import sys; from pca_jax.cli.main import main; sys.exit(main())"
# A scheduler with one worker. It prints its address, and once its input ends, the pca_jax it used.
CLUSTER = """
import sys
from distributed import LocalCluster
places = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
cluster = LocalCluster(n_workers=1, threads_per_worker=2, processes=False, memory_limit=0, **places)
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
print(sys.modules["pca_jax.running.jobs"].__file__)
"""


def small(**changes):
    """The small settings; `cnn__steps=2` changes `cnn.steps`."""
    changes = {name.replace("__", "."): value for name, value in changes.items()}
    return override(Settings(), SMALL | changes)


def in_new_process(*arguments, code=MAIN, devices=1):
    flags = f"--xla_force_host_platform_device_count={devices}"
    environment = os.environ | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def scores_in(folder):
    return pd.read_csv(folder / "predictions.csv", converters={"score": float})["score"].tolist()


def with_covariates(cohort, **columns):
    """The cohort with more table columns, each given as a value a lesion."""
    rows = pd.DataFrame({name: list(values) for name, values in columns.items()}).to_dict("records")
    pairs = zip(cohort.lesions, rows, strict=True)
    lesions = (replace(one, covariates={**one.covariates, **row}) for one, row in pairs)
    return replace(cohort, lesions=tuple(lesions))
