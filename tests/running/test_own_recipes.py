"""A user's recipe, through every door."""

import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pca_jax
from pca_jax import Extractor, Features, InputError, Recipe, setting, sklearn_head
from pca_jax.cli.main import main
from tests.runs import scores_in, small

MINE = """
import numpy as np
from pca_jax import Extractor, Features, Recipe, sklearn_head
from sklearn.linear_model import LogisticRegression

def measure(voxels, percentile):
    return np.percentile(voxels, percentile)

def recipe(settings, percentile: float = 10):
    def apply(state, cohort):
        values = np.array([measure(crop.voxels, percentile) for crop in cohort.crops("adc")])
        return Features(values[:, None, None], ("adc.low.p10",))

    low = Extractor("adc.low", settings=None, apply=apply)
    return Recipe(extractors=[low], head=sklearn_head(LogisticRegression()))
"""
DATA = ["--data=phantom", "--cohort.phantom_patients=14"]
QUICK = [*DATA, "--modalities=adc", "--evaluation.folds=3", "--evaluation.resamples=100"]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path / "mine.py"
    sys.modules.pop("mine", None)


def test_a_model_runs_only_the_recipe_that_the_user_gives_again(mine, capsys):
    assert main(["train", *QUICK, "--recipe=mine:recipe", "--percentile=1", "--workdir=a"]) == 0
    assert json.loads(Path("a/model/model.json").read_text())["settings"]["percentile"] == 1
    del sys.modules["mine"]
    assert main(["predict", *DATA, "--model=a", "--workdir=b"]) == 2
    assert "--recipe" in capsys.readouterr().err
    assert "mine" not in sys.modules
    assert main(["extract", *DATA, "--model=a", "--workdir=b", "--recipe=mine:recipe"]) == 0
    crops = pca_jax.load_cohort("phantom", small()).crops("adc")
    expected = [np.percentile(crop.voxels, 1) for crop in crops]
    np.testing.assert_allclose(pd.read_csv("b/features.csv")["adc.low.p10"], expected, rtol=1e-6)


def test_a_study_varies_a_setting_that_only_a_closure_holds(mine, phantom):
    settings = small(recipe="mine:recipe")
    trials = pca_jax.plan_trials(settings, ["percentile=0.1,99.9"])
    low, high = (pca_jax.fit(phantom, one, cache="cache").means[0] for one in trials)
    assert low < high
    study = pca_jax.sweep(phantom, trials, settings)
    assert study.varied == ["percentile"]
    assert study.trials["auc"].nunique() == 2


def test_an_edit_to_a_helper_is_not_served_from_the_cache(mine):
    arguments = ["train", *QUICK, "--recipe=mine:recipe", "--workdir=a"]
    means = []
    for text in (MINE, MINE.replace("return np.percentile", "return 2 * np.percentile")):
        mine.write_text(text)
        sys.modules.pop("mine", None)
        assert main(arguments) == 0
        means.append(pca_jax.load("a", "mine:recipe").means[0])
    assert means[1] == pytest.approx(2 * means[0])


def test_it_is_compared_on_the_same_folds_and_its_flags_repeat_the_run(mine):
    compared = "--recipe=mine:recipe", "--percentile=2", "--evaluation.compare=squares"
    assert main(["evaluate", *QUICK, *compared, "--workdir=a"]) == 0
    assert "difference" in json.loads(Path("a/metrics.json").read_text())["recipes"]["squares"]
    assert "--percentile=2" in Path("a/run.flags").read_text()
    assert main(["evaluate", "--flagfile=a/run.flags", "--workdir=b"]) == 0
    assert scores_in(Path("a")) == scores_in(Path("b"))


@pytest.mark.parametrize(
    ("recipe", "message"),
    [("nowhere:recipe", "cannot find"), ("mine:other", "no function other"), ("mine", "one of")],
)
def test_a_wrong_name_gets_a_message(mine, recipe, message, capsys):
    assert main(["train", *QUICK, f"--recipe={recipe}", "--workdir=a"]) == 2
    assert message in capsys.readouterr().err


def of_extractor(apply, fit=None, own=None, **more):
    head = sklearn_head(LogisticRegression())
    return Recipe([Extractor("adc.own", own, apply, fit)], head, **more)


def column(values):
    return Features(np.array(values, float)[:, None, None], ("adc.own.value",))


def test_a_recipe_sees_its_own_reach_whatever_was_loaded():
    def recipe(settings):
        return of_extractor(
            lambda _, c: column([k.voxels.size for k in c.crops("adc")]), reach_mm=9
        )

    def sizes(**changes):
        cohort = pca_jax.load_cohort("phantom", small(**changes))
        return pca_jax.extract(pca_jax.fit(cohort, small(), recipe=recipe), cohort).values

    assert (sizes() == sizes(logistic__squares_mm="60")).all()
    assert sizes().max() <= 13 * 13 * 10


@dataclass(frozen=True)
class Step:
    size: float = setting(1.0, "A number.", traced=True)


def test_a_plain_fit_is_batched_under_vmap(phantom, capsys):
    def recipe(settings, step=Step()):
        def fit(own, key, cohort):
            print(type(own.size).__name__)
            return {"sign": jnp.sign(own.size), "noise": jax.random.normal(key)}

        def apply(state, cohort):
            return column([(crop.voxels * state["sign"]).max() for crop in cohort.crops("adc")])

        return of_extractor(apply, fit, step)

    studies = []
    for at_once in (1, 2):
        base = small(recipe=recipe, evaluation__trials_at_once=at_once)
        studies.append(pca_jax.sweep(phantom, pca_jax.plan_trials(base, ["step.size=-1,1"]), base))
    calls = capsys.readouterr().out.split()
    assert (calls.count("float"), calls.count("BatchTracer")) == (12, 6)
    assert studies[0].trials.equals(studies[1].trials)
    assert studies[0].trials["auc"].nunique() == 2


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (lambda _: of_extractor(lambda _, c: Features(np.ones(len(c)), ("a",))), "lesion, view"),
        (lambda _: of_extractor(lambda _, c: column([np.nan] * len(c))), "not finite"),
        (lambda _: of_extractor(None, lambda *_: {"model": object()}), "cannot be stored"),
        (lambda _: None, "must return"),
        (lambda _, seed=1: None, "Rename it"),
    ],
)
def test_a_recipes_mistakes_are_named(recipe, message, phantom):
    with pytest.raises(InputError, match=message):
        pca_jax.fit(phantom, recipe=recipe)


def test_the_public_names_are_listed_and_print_briefly(phantom, small_model):
    assert {"Recipe", "Cohort", "Model", "sklearn_head"} <= set(dir(pca_jax))
    assert all(getattr(pca_jax, name).__doc__ for name in pca_jax.__all__)
    prediction = pca_jax.predict(small_model, phantom)
    for one in (
        phantom,
        small_model,
        small_model.recipe(),
        prediction,
        prediction.scoring.features,
    ):
        assert len(repr(one)) < 300


def test_a_model_refuses_a_recipe_that_now_computes_something_else(mine, phantom):
    pca_jax.save(pca_jax.fit(phantom, small(recipe="mine:recipe")), "model")

    def scores(text):
        mine.write_text(text)
        del sys.modules["mine"]
        return pca_jax.predict(pca_jax.load("model", "mine:recipe"), phantom).table["score"]

    assert scores(MINE).equals(scores(f"# Tidied.\n{MINE.replace('values', 'lows')}\nNEW = 1"))
    with pytest.raises(InputError, match=r"code of adc\.low"):
        scores(MINE.replace("return np.percentile", "return 2 * np.percentile"))


def test_extractors_are_not_reused_after_a_number_of_their_fit_has_changed(phantom):
    def recipe(settings):
        return of_extractor(
            lambda state, cohort: column(
                [k.voxels.min() * state["k"] for k in cohort.crops("adc")]
            ),
            lambda *_: {"k": factor},
        )

    factor = 1.0
    donor = pca_jax.fit(phantom, recipe=recipe)
    assert pca_jax.fit(phantom, recipe=recipe, reuse=[donor]).means == donor.means
    factor = 2.0
    with pytest.raises(InputError, match="code has changed"):
        pca_jax.fit(phantom, recipe=recipe, reuse=[donor])


@pytest.mark.parametrize("at_once", [1, 2])
def test_trials_do_not_share_a_traced_setting_that_fit_reads_from_a_closure(at_once, phantom):
    def recipe(settings, step=Step()):
        return of_extractor(
            lambda _, cohort: column([crop.voxels.min() for crop in cohort.crops("adc")]),
            lambda *_: {"summary": {"size": step.size}},
            step,
        )

    base = small(recipe=recipe, evaluation__trials_at_once=at_once)
    study = pca_jax.sweep(phantom, pca_jax.plan_trials(base, ["step.size=1,2"]), base)
    assert study.trials["adc.own.size"].tolist() == [1, 2]


def test_a_recipe_sees_its_own_images_and_cannot_change_them(phantom, tmp_path):
    def counting(settings):
        return of_extractor(lambda _, cohort: column([len(k.crops) for k in cohort.lesions]))

    for count, names in enumerate(("adc", "t2,adc"), 1):
        model = pca_jax.fit(phantom, small(modalities=names), recipe=counting, cache=tmp_path)
        assert model.means == count
    with pytest.raises(InputError, match="reads dwi images"):
        pca_jax.fit(phantom, recipe=lambda _: of_extractor(lambda _, c: c.crops("dwi")))
    with pytest.raises(ValueError, match="read-only"):
        pca_jax.fit(
            phantom, recipe=lambda _: of_extractor(lambda _, c: c.crops("adc")[0].voxels.fill(0))
        )


@dataclass
class Unfrozen:
    percentile: "float" = 10
    notes: "str" = "/home/alice/notes"


def with_unfrozen(settings, low: "Unfrozen" = Unfrozen(), table: "str" = "", *, sign: "int" = 1):
    def apply(state, cohort):
        return column([sign * np.percentile(k.voxels, low.percentile) for k in cohort.crops("adc")])

    return of_extractor(apply)


def test_a_partial_with_plain_settings_works_everywhere_and_shares_no_path(phantom, tmp_path):
    recipe = partial(with_unfrozen, table=str(tmp_path), sign=-1)
    changes = {"low__percentile": "2.5", "seed": np.int64(3), "evaluation__extras": False}
    settings = small(recipe=recipe, evaluation__compare=[with_unfrozen], **changes)
    evaluation = pca_jax.evaluate(phantom, settings)
    (other,) = evaluation.others["recipes"].values()
    np.testing.assert_allclose(other["score"], evaluation.predictions["score"], atol=1e-4)
    pca_jax.save(evaluation.models[0], tmp_path / "model")
    options = dict(pca_jax.load(tmp_path / "model", recipe).settings.options)
    assert (options["low.percentile"], options["table"]) == (2.5, str(tmp_path))
    study = pca_jax.sweep(phantom, pca_jax.plan_trials(settings, ["sign=1,2"]), settings)
    pca_jax.write_study_report(study, tmp_path)
    for name in ("model/model.json", "metrics.json", "report.html", "tables/trials.csv"):
        text = (tmp_path / name).read_text("utf-8")
        assert "alice" not in text and str(tmp_path) not in text


def test_an_estimator_that_could_not_be_loaded_is_refused_before_training(phantom):
    def local(values):
        return values

    for function in (local, lambda values: values):
        head = sklearn_head(make_pipeline(FunctionTransformer(function), LogisticRegression()))
        with pytest.raises(InputError, match="cannot be stored"):
            pca_jax.fit(phantom, recipe=lambda _, h=head: Recipe([Extractor("a.b", 0, None)], h))
