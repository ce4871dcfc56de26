import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pca_jax import InputError, evaluate, plan_trials, sweep
from pca_jax.evaluation.splits import make_folds
from pca_jax.recipes import own_settings
from pca_jax.recipes.synergy import cnn
from pca_jax.settings import StudySettings
from tests.runs import small

BASE = small(kinds="statistics,texture")
TRIALS = plan_trials(BASE, ["dictionary.sparsity=1,2", "boosting.depth=1,3"])


def own(settings):
    return own_settings("synergy", settings)


@pytest.fixture(scope="module")
def study(phantom):
    return sweep(phantom, TRIALS, BASE)


def test_a_trials_auc_is_that_of_evaluate(phantom, study):
    assert study.varied == ["dictionary.sparsity", "boosting.depth"]
    assert list(study.trials["auc"]) == [
        evaluate(phantom, one).metrics["auc"]["value"] for one in TRIALS
    ]
    assert study.best == TRIALS[study.trials["auc"].argmax()]


def test_each_fold_takes_the_trial_that_an_explicit_inner_loop_picks(phantom, study):
    lesions = zip(phantom.lesions, study.predictions["fold"], strict=True)
    cohort = replace(
        phantom, lesions=tuple(replace(one, covariates={"fold": k}) for one, k in lesions)
    )
    for fold, chosen in zip(
        make_folds(phantom, BASE), study.metrics["trial_chosen_by_fold"], strict=True
    ):
        tables = (evaluate(cohort.take(fold.train), one).predictions for one in TRIALS)
        inner = [roc_auc_score(table["label"], table["score"]) for table in tables]
        assert chosen == np.argmax(inner) + 1
        expected = evaluate(phantom, TRIALS[chosen - 1]).predictions["score"][fold.test]
        assert study.predictions["score"][fold.test].equals(expected)


def test_a_study_of_the_head_trains_one_network_a_fit_and_resumes(phantom, monkeypatch, tmp_path):
    base, trained, original = small(kinds="cnn", modalities="adc"), [], cnn.fit_network
    monkeypatch.setattr(cnn, "fit_network", lambda *a: trained.append(a[1]) or original(*a))
    sweep(phantom, plan_trials(base, ["boosting.trees=2,3"]), base, cache=tmp_path)
    sweep(phantom, plan_trials(base, ["boosting.trees=2,3,4"]), base, cache=tmp_path)
    assert len(trained) == 3 + 3


def test_a_diverging_trial_fails_alone(phantom):
    base = small(kinds="cnn", modalities="adc")
    result = sweep(phantom, plan_trials(base, ["cnn.dense_rate=1e30,1e-3"]), base)
    assert "diverged" in result.trials["failure"][0]
    assert list(result.trials["auc"].isna()) == [True, False]
    assert own(result.best).cnn.dense_rate == 1e-3


def test_plans():
    joint = plan_trials(BASE, ["cnn.conv_rate:cnn.dense_rate=1:2,3:4", "modalities=adc,t2+adc"])
    assert [
        (own(one).cnn.conv_rate, own(one).cnn.dense_rate, one.modalities) for one in joint[1:3]
    ] == [
        (1, 2, ("t2", "adc")),
        (3, 4, ("adc",)),
    ]
    search = (
        BASE,
        ["cnn.dense_rate=1e-6..1e-2", "boosting.depth=1..4"],
        StudySettings(random_trials=200),
    )
    drawn = plan_trials(*search)
    assert drawn == plan_trials(*search)
    assert {own(one).boosting.depth for one in drawn} == {1, 2, 3, 4}
    assert np.median([np.log10(own(one).cnn.dense_rate) for one in drawn]) == pytest.approx(
        -4, abs=0.4
    )


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ([], "Give --vary"),
        (["cnn.drop=1"], "no setting cnn.drop"),
        (["cnn.dropout=0..0.5"], "random search"),
        (["cnn.dropout=0.5,2"], "must be below 1"),
        (["evaluation.folds=3,4"], "share their lesions"),
    ],
)
def test_bad_plans_are_refused(vary, message):
    with pytest.raises(InputError, match=message):
        plan_trials(BASE, vary)


def test_a_cluster_that_loses_a_worker_gives_the_same_study(phantom, study, tmp_path):
    from distributed import Client

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
        return subprocess.Popen([*command, f"--scheduler-file={tmp_path}/scheduler.json"])

    def kill_a_busy_worker():
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            tasks = client.processing()[doomed_address]
            if any("packed" in str(task) for task in tasks):
                return processes[1].kill()
            time.sleep(0.05)

    processes = [start("scheduler", "--port=0", "--dashboard-address=127.0.0.1:0")]
    worker = "worker", "--nthreads=1", "--no-nanny", "--dashboard-address=127.0.0.1:0"
    processes += [start(*worker, f"--name={name}") for name in ("doomed", "survivor")]
    try:
        # A default client would hide any need of the product's for one.
        place = f"{tmp_path}/scheduler.json"
        with closing(Client(scheduler_file=place, timeout=60, set_as_default=False)) as client:
            client.wait_for_workers(2, timeout=60)
            workers = client.scheduler_info()["workers"]
            (doomed_address,) = (at for at, one in workers.items() if one["name"] == "doomed")
            (killer := threading.Thread(target=kill_a_busy_worker)).start()
            remote = sweep(phantom, TRIALS, BASE, scheduler=client.scheduler.address)
            killer.join()
        assert processes[1].wait(5) == -signal.SIGKILL
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert remote.trials.equals(study.trials)
    assert remote.predictions.equals(study.predictions)
