"""The installed wheel runs a user's recipe from outside the checkout, on a Dask worker too."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runs import CLUSTER

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = "hatchling", "build", "--target=wheel", f"--directory={folder}"
    subprocess.run([sys.executable, "-m", *build], cwd=ROOT, check=True)
    (wheel,) = folder.glob("*.whl")
    install = "pip", "install", "--no-deps", "--no-index", "--no-compile", f"--target={folder}/site"
    subprocess.run([sys.executable, "-m", *install, wheel], check=True)
    return folder / "site"


def test_it_holds_the_whole_package_and_nothing_else(installed):
    def files(root):
        paths = (one for one in (root / "pca_jax").rglob("*") if one.is_file())
        return {one.relative_to(root) for one in paths if "__pycache__" not in one.parts}

    assert files(installed) == files(ROOT)
    names = {one.name for one in files(installed)}
    assert {"model.json", "report.html", "cifar10.safetensors", "__init__.pyi", "py.typed"} <= names
    assert not (installed / "experiments").exists()


def test_an_example_runs_on_a_worker_that_has_no_copy_of_it(installed, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(installed), "PYTHONWARNINGS": "ignore"}
    for name in ("user", "worker"):
        (tmp_path / name).mkdir()
    shutil.copy(ROOT / "experiments/examples/forest.py", tmp_path / "user/my_forest.py")
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER],
        cwd=tmp_path / "worker",
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as cluster:
        flags = {
            "scheduler": cluster.stdout.readline().strip(),
            "data": "phantom",
            "workdir": "run",
            "recipe": "my_forest:recipe",
            "trees": 5,
            "modalities": "adc",
            "cohort.phantom_patients": 24,
            "evaluation.folds": 2,
            "evaluation.resamples": 100,
            "evaluation.extras": "false",
        }
        command = [installed / "bin/pca-jax", "evaluate", *(f"--{k}={v}" for k, v in flags.items())]
        subprocess.run(command, cwd=tmp_path / "user", env=environment, check=True, timeout=300)
        used_by_worker = cluster.communicate()[0].strip()
    assert Path(used_by_worker).is_relative_to(installed)
    assert json.loads((tmp_path / "user/run/metrics.json").read_text())["auc"]["value"] > 0.6
