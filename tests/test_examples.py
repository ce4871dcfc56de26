"""The examples of recipes, and what the first run shows."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pca_jax
from experiments.examples import end_to_end, forest, network3d
from tests.runs import small

ROOT = Path(__file__).parents[1]
QUICK = {"cohort__phantom_patients": 24, "evaluation__extras": False}


@pytest.fixture(scope="module")
def cohort():
    return pca_jax.load_cohort("phantom", small(**QUICK))


@pytest.mark.parametrize("module", [forest, network3d, end_to_end])
def test_each_is_short_and_uses_public_names_only(module):
    source = Path(module.__file__).read_text()
    assert len(source.splitlines()) < 60
    assert set(re.findall(r"from (pca_jax\S*) import", source)) <= {
        "pca_jax",
        "pca_jax.ops.dictionary",
    }


def test_the_forest_finds_the_signal(cohort):
    result = pca_jax.evaluate(cohort, small(recipe=forest.recipe, trees=10, **QUICK))
    assert result.metrics["auc"]["value"] > 0.65


def test_the_gradient_through_the_coding_lowers_the_loss(cohort):
    model = pca_jax.fit(cohort, small(recipe=end_to_end.recipe, modalities="adc"))
    loss = model.extractors["adc.texture"]["loss"]
    assert loss[-1] < 0.8 * loss[0]


def test_the_networks_study():
    changes = {"network__steps": 3, "network__pixels": 4, "network__shifts_mm": "0"}
    study = network3d.study("phantom", small(recipe=network3d.recipe, **changes))
    assert list(study.trials["network.rate"]) == [3e-4, 1e-3, 3e-3]
    assert study.trials["auc"].notna().all()


def test_where_only_grain_differs_the_learned_features_see_it_and_statistics_do_not():
    changes = {
        "cohort.phantom_patients": 40,
        "cohort.phantom_grain": 1,
        "modalities": "t2",
        "recipe": "synergy",
        "views.shifts_mm": "-1,0,1",
        "views.cnn_sides_mm": "18,21",
        "views.cube_sides_mm": "12,14",
        "cnn.steps": 100,
        "cnn.batch_size": 32,
        "dictionary.atoms": 12,
        "dictionary.sparsity": 3,
        "dictionary.iterations": 20,
        "boosting.trees": 20,
        "evaluation.folds": 2,
        "evaluation.ablations": True,
        "evaluation.extras": False,
        "evaluation.resamples": 100,
    }
    settings = pca_jax.override(pca_jax.Settings(), changes)
    parts = pca_jax.evaluate(pca_jax.load_cohort("phantom", settings), settings).metrics[
        "comparisons"
    ]
    aucs = {k: parts[f"{k} / all"]["auc"]["value"] for k in ("cnn", "texture", "statistics")}
    print(aucs)
    assert min(aucs["cnn"], aucs["texture"]) > 0.9
    assert aucs["statistics"] < 0.7


def test_the_first_run_shows_the_method_ahead_of_its_baselines(tmp_path):
    flags = f"--flagfile={ROOT}/experiments/configs/phantom.flags", f"--workdir={tmp_path}"
    subprocess.run([sys.executable, "-m", "experiments.prostatex", *flags], cwd=ROOT, check=True)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    others = [one["auc"]["value"] for one in metrics["baselines"].values()]
    assert metrics["auc"]["value"] > max(others) > 0.6
