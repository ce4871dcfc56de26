import errno
import json
import signal

import numpy as np
import pandas as pd
import pytest

from pca_jax import fit, load_cohort, predict
from pca_jax.cli.main import main
from pca_jax.running.cache import Cache
from pca_jax.running.workspace import Workspace
from tests.backbones import write_tiny_resnet
from tests.runs import MAIN, SMALL_FLAGS, in_new_process, scores_in, small

PHANTOM = ["--data=phantom", *SMALL_FLAGS]
KILLED_WHILE_WRITING = f"""
import itertools, os, signal, numpy
writes, savez = itertools.count(1), numpy.savez
def savez_and_die(path, **arrays):
    savez(path, **arrays)
    if next(writes) == 9:
        os.truncate(path, 40)
        os.kill(os.getpid(), signal.SIGKILL)
numpy.savez = savez_and_die
{MAIN}
"""


def run(command, workdir, *flags):
    return main([command, *flags, f"--workdir={workdir}"])


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert run("evaluate", folder, *PHANTOM) == 0
    return folder


def test_evaluate_writes_its_outputs_and_run_flags_repeats_it(unbroken, tmp_path):
    auc = json.loads((unbroken / "metrics.json").read_text())["auc"]
    assert auc["low"] < auc["value"] < auc["high"]
    page = (unbroken / "report.html").read_text()
    assert f"AUC {auc['value']:.2f}" in page
    assert "synthetic" in page
    figures = {path.stem for path in (unbroken / "figures").iterdir()}
    assert figures >= {"roc", "dictionaries", "learning"}
    assert run("evaluate", tmp_path, f"--flagfile={unbroken}/run.flags") == 0
    assert scores_in(tmp_path) == scores_in(unbroken)


@pytest.mark.parametrize("change", ["--seed=1", "--cohort.phantom_seed=1"])
def test_another_run_is_not_overwritten(unbroken, change, capsys):
    before = scores_in(unbroken), (unbroken / "run.flags").read_text()
    assert run("evaluate", unbroken, *PHANTOM, change) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (scores_in(unbroken), (unbroken / "run.flags").read_text()) == before


def test_a_run_killed_again_and_again_ends_with_the_unbroken_scores(unbroken, tmp_path):
    arguments = "evaluate", *PHANTOM, f"--workdir={tmp_path}"
    for attempt in range(1, 4):
        assert in_new_process(*arguments, code=KILLED_WHILE_WRITING).returncode == -signal.SIGKILL
        finished = list(tmp_path.glob("cache/*.npz"))
        assert len(finished) >= 7 * attempt
    written = [path.stat().st_mtime_ns for path in finished]
    assert main(arguments) == 0
    assert scores_in(tmp_path) == scores_in(unbroken)
    assert [path.stat().st_mtime_ns for path in finished] == written
    assert not list(tmp_path.rglob("*-draft-*"))


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_ctrl_c_or_a_full_disk_can_be_resumed(error, unbroken, tmp_path, monkeypatch, capsys):
    put = Cache.put

    def put_until_full(cache, key, state):
        if len(list(tmp_path.glob("cache/*.npz"))) >= 15:
            raise error
        put(cache, key, state)

    with monkeypatch.context() as patch:
        patch.setattr(Cache, "put", put_until_full)
        assert run("evaluate", tmp_path, *PHANTOM) != 0
    assert "same command goes on" in capsys.readouterr().err
    assert run("evaluate", tmp_path, *PHANTOM) == 0
    assert scores_in(tmp_path) == scores_in(unbroken)


def test_reuse_takes_a_runs_folds(unbroken, tmp_path, monkeypatch):
    monkeypatch.delattr(Workspace, "fit_extractors")
    assert run("evaluate", tmp_path / "same", *PHANTOM, f"--reuse={unbroken}") == 0
    assert scores_in(tmp_path / "same") == scores_in(unbroken)
    assert run("train", tmp_path / "model", *PHANTOM, f"--reuse={unbroken}") == 0
    assert run("evaluate", tmp_path / "leak", *PHANTOM, f"--reuse={unbroken}", "--seed=1") == 2


@pytest.mark.parametrize("recipe", ["default", "synergy", "two_stage"])
def test_train_predict_and_extract(recipe, tmp_path):
    changes = {
        "recipe": recipe,
        "cohort.phantom_patients": "30",
        "backbone.name": str(write_tiny_resnet(tmp_path / "resnet")),
        "backbone.pixels": "32",
    }
    assert run("train", tmp_path / "a", *PHANTOM, *(f"--{k}={v}" for k, v in changes.items())) == 0
    new = "--data=phantom", SMALL_FLAGS[0], "--cohort.phantom_seed=1", f"--model={tmp_path}/a/model"
    assert run("predict", tmp_path / "b", *new) == 0
    model = fit(load_cohort("phantom", small(**changes)), small(**changes))
    expected = predict(model, load_cohort("phantom", small(cohort__phantom_seed=1)))
    assert scores_in(tmp_path / "b") == expected.table["score"].tolist()
    assert "not trained on" in (tmp_path / "b" / "report.html").read_text()
    assert run("extract", tmp_path / "c", *new, "--each_view") == 0
    views, table = (
        np.load(tmp_path / "c" / "features.npz"),
        pd.read_csv(tmp_path / "c" / "features.csv"),
    )
    np.testing.assert_allclose(table[views["columns"]], views["values"].mean(axis=1), rtol=1e-6)
    assert list(views["patient"]) == list(expected.table["patient"])


def test_a_studys_best_flags_drive_evaluate_and_train(tmp_path):
    study = "--kinds=statistics", "--vary=boosting.depth=1,3", "--vary=modalities=t2,t2+adc"
    assert run("sweep", tmp_path, *PHANTOM, *study) == 0
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert list(trials["modalities"]) == ["t2", "t2,adc"] * 2
    best = "--data=phantom", f"--flagfile={tmp_path}/best.flags"
    assert run("evaluate", tmp_path / "best", *best) == 0
    metrics = json.loads((tmp_path / "best" / "metrics.json").read_text())
    assert metrics["auc"]["value"] == pytest.approx(trials["auc"].max())
    assert run("train", tmp_path / "model", *best) == 0


@pytest.mark.parametrize("recipe", ["default", "synergy"])
def test_a_real_download_runs_with_two_folds(recipe, real_data, tmp_path):
    data = f"--data={real_data}/prostatex-download"
    changes = f"--recipe={recipe}", "--modalities=", "--evaluation.folds=2"
    assert run("evaluate", tmp_path, data, *SMALL_FLAGS, *changes) == 0
    table = pd.read_csv(tmp_path / "predictions.csv")
    assert (len(table), table["label"].sum()) == (13, 5)
    assert table["score"].between(0, 1).all()
