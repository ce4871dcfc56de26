from dataclasses import replace

import jax
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pca_jax import evaluate, fit, load, override, save
from pca_jax import extract as extract_with
from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.crop import Crop
from pca_jax.errors import InputError
from pca_jax.recipes import build_recipe
from pca_jax.recipes.two_stage import regions, svm
from pca_jax.settings import Settings
from pca_jax.stages import join
from tests.backbones import write_tiny_resnet

MODALITIES = ("t2", "adc", "ktrans")
TRAIN, TEST = np.arange(40), np.arange(40, 80)


@pytest.fixture(scope="module")
def cohort():
    """Two lesions a patient. Only ADC tells the classes apart."""
    random = np.random.default_rng(0)

    def crop(level):
        voxels = (level * random.lognormal(0, 0.2, (11, 11, 1))).astype(np.float32)
        return Crop(voxels, voxels > 0, np.array([-10.0, -10, 0]), np.array([2.0, 2, 3]))

    def lesion(index):
        label = int(index % 3 == 0)
        adc = random.normal(1.4 - 0.5 * label, 0.1)
        return Lesion(
            patient=str(index // 2),
            lesion=str(index),
            centre_lps=(0, 0, 0),
            crops={"t2": crop(1), "adc": crop(adc), "ktrans": crop(0.3), "dwi": crop(1)},
            scans={},
            label=label,
            size_mm=random.uniform(8, 18),
        )

    lesions = tuple(map(lesion, range(80)))
    return Cohort(lesions=lesions, modalities=MODALITIES, reach_mm=21, source="test")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = write_tiny_resnet(tmp_path_factory.mktemp("tiny"))
    return override(
        Settings(recipe="two_stage"), {"backbone.name": str(folder), "backbone.pixels": 32}
    )


@pytest.fixture(scope="module")
def recipe(settings):
    return build_recipe(replace(settings, modalities=MODALITIES))


@pytest.fixture(scope="module")
def features(recipe, cohort):
    return extract(recipe, cohort)


def extract(recipe, cohort):
    return join(extractor.apply({}, cohort.without_labels()) for extractor in recipe.extractors)


def held_out_auc(head, features, cohort):
    state = head.fit(0, features.take(TRAIN), cohort.take(TRAIN))
    return roc_auc_score(cohort.labels[TEST], head.apply(state, features.take(TEST)))


def test_columns_are_the_six_statistics_and_the_deep_features(features):
    assert features.columns[:6] == (
        *("t2.region.skewness", "t2.region.size_mm", "adc.region.mean", "adc.region.p10"),
        *("ktrans.region.mean", "ktrans.region.p90"),
    )
    assert features.columns[6::8] == ("t2.deep.0", "adc.deep.0", "ktrans.deep.0")
    assert features.values.shape == (80, 1, 30)


def test_each_model_finds_the_signal_only_if_its_features_hold_it(recipe, features, cohort):
    heads = {"both": recipe.head, **recipe.comparisons}
    aucs = {name: held_out_auc(head, features, cohort) for name, head in heads.items()}
    assert {name: auc > 0.85 for name, auc in aucs.items()} == {
        "both": True,
        "Statistics alone": True,
        "T2 deep features alone": False,
        "ADC deep features alone": True,
        "Ktrans deep features alone": False,
    }


def test_the_second_stage_uses_the_first(recipe, features, cohort):
    values = features.values.copy()
    values[..., :6] = 1
    assert held_out_auc(recipe.head, replace(features, values=values), cohort) > 0.85


def test_the_stages_learn_from_separate_halves(recipe, features, cohort, monkeypatch):
    seen = {}

    def spy(name):
        fit = getattr(svm, name)

        def record(settings, seed, inputs, labels, patients):
            seen.setdefault(name, set()).update(patients)
            return fit(settings, seed, inputs, labels, patients)

        monkeypatch.setattr(svm, name, record)

    spy("fit_linear")
    spy("fit_rbf")
    recipe.head.fit(0, features.take(TRAIN), cohort.take(TRAIN))
    assert len(seen["fit_linear"]) == len(seen["fit_rbf"]) == 10
    assert not seen["fit_linear"] & seen["fit_rbf"]


def test_a_lesion_scores_the_same_alone_and_one_seed_gives_one_state(recipe, features, cohort):
    state, again, other = (
        recipe.head.fit(seed, features.take(TRAIN), cohort.take(TRAIN)) for seed in (0, 0, 1)
    )
    for leaf in jax.tree.leaves(state):
        assert isinstance(leaf, np.ndarray) and leaf.size and leaf.dtype.kind == "f"
    scores = recipe.head.apply(state, features)
    assert recipe.head.apply(again, extract(recipe, cohort.take([57]))) == scores[57]
    assert (recipe.head.apply(other, features) != scores).all()


@pytest.mark.parametrize("modalities", [("dwi", "adc"), ("adc",)])
def test_other_modalities(settings, cohort, modalities):
    recipe = build_recipe(replace(settings, modalities=modalities))
    assert len(recipe.comparisons) == 1 + len(modalities)
    assert held_out_auc(recipe.head, extract(recipe, cohort), cohort) > 0.85


def test_two_patients_per_class_are_enough(recipe, features, cohort):
    rows = np.array([0, 6, 2, 4])
    for head in (recipe.head, *recipe.comparisons.values()):
        scores = head.apply(head.fit(0, features.take(rows), cohort.take(rows)), features)
        assert ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize(("run", "rows"), [(fit, [6, 2, 4]), (evaluate, [0, 6, 2, 4, 8, 10])])
def test_too_few_patients_are_refused_before_any_feature(settings, cohort, monkeypatch, run, rows):
    monkeypatch.setattr(regions, "square_voxels", lambda *_: pytest.fail("It measured a lesion."))
    with pytest.raises(InputError, match="has 1 with a significant lesion"):
        run(cohort.take(rows), override(settings, {"evaluation.folds": 2}))


def with_sizes_where(cohort, is_sized):
    lesions = (one if is_sized(one) else replace(one, size_mm=None) for one in cohort.lesions)
    return replace(cohort, lesions=tuple(lesions))


def test_sizes_of_cancers_alone_change_nothing_in_training_or_later(settings, cohort, tmp_path):
    mixed = with_sizes_where(cohort.take(TRAIN), lambda one: one.label)
    bare = with_sizes_where(mixed, lambda one: False)
    save(fit(mixed, settings), tmp_path / "model")
    model, plain = load(tmp_path / "model"), fit(bare, settings)
    jax.tree.map(np.testing.assert_array_equal, model.head, plain.head)
    assert not any("size" in column for column in model.columns)
    for new in (mixed, cohort.take(TRAIN)):
        np.testing.assert_array_equal(
            extract_with(model, new).values, extract_with(plain, bare).values
        )


def test_a_model_trained_with_sizes_refuses_a_lesion_without_one(settings, cohort):
    model = fit(cohort.take(TRAIN), settings)
    assert "t2.region.size_mm" in model.columns
    new = with_sizes_where(cohort.take(TEST), lambda one: one.lesion != "43")
    with pytest.raises(InputError, match=r"lesion 43 of 21\. Give each lesion a size_mm"):
        extract_with(model, new)
