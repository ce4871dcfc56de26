"""No call rests on an image that failed or is out of a model's range."""

from dataclasses import replace

import numpy as np
import pytest

from pca_jax import InputError, evaluate, fit, load_cohort, predict
from tests.runs import small

CALL = "positive_at_sensitivity_80"


def settings(recipe, **changes):
    return small(recipe=recipe, modalities="adc,ktrans", kinds="statistics", **changes)


@pytest.fixture(scope="module")
def known():
    return load_cohort("phantom", settings("default", cohort__phantom_patients=40))


@pytest.fixture(scope="module")
def new():
    return load_cohort("phantom", settings("default", cohort__phantom_seed=1)).without_labels()


def scaled(cohort, modality, factor):
    def change(one):
        crop = one.crops[modality]
        return replace(
            one, crops={**one.crops, modality: crop._replace(voxels=crop.voxels * factor)}
        )

    return replace(cohort, lesions=tuple(map(change, cohort.lesions)))


def with_first(cohort, **changes):
    return replace(cohort, lesions=(replace(cohort.lesions[0], **changes), *cohort.lesions[1:]))


@pytest.mark.parametrize(("modality", "factor"), [("adc", 2), ("adc", 0.5), ("ktrans", 0.3)])
def test_a_map_on_another_scale_gives_no_call(modality, factor, known, new):
    model = fit(known, settings("squares"))
    assert predict(model, new).table[CALL].notna().all()
    table = predict(model, scaled(new, modality, factor)).table
    assert table[CALL].isna().all()
    assert table["flags"].str.contains("the model was trained on").all()


def test_a_recipe_that_can_do_without_the_map_scores_from_the_others(known, new):
    model = fit(known, settings("default"))
    doubled = predict(model, scaled(new, "adc", 2)).table
    lesions = tuple(replace(one, missing={"adc": "failed"}) for one in new.lesions)
    without = predict(model, replace(new, lesions=lesions)).table
    assert set(doubled["images"]) == {"ktrans"}
    assert doubled[["score", CALL]].equals(without[["score", CALL]])


def test_a_failed_map_is_not_scored_as_benign_and_the_others_go_on(known, new):
    model = fit(known, settings("squares"))
    table = predict(model, with_first(new, missing={"ktrans": "its map is zero"})).table
    assert table[["score", CALL]].iloc[0].isna().all()
    assert table["flags"][0] == "its map is zero"
    assert table["score"][1:].equals(predict(model, new).table["score"][1:])


def test_synergy_ignores_the_scale_of_ktrans_and_makes_no_calls(known, new):
    model = fit(known, settings("synergy"))
    plain, halved = (predict(model, one).table for one in (new, scaled(new, "ktrans", 0.5)))
    assert halved["score"].equals(plain["score"])
    assert plain.filter(like="positive_at").empty


def test_one_positive_gives_no_thresholds(known):
    rows = [np.flatnonzero(known.labels)[0], *np.flatnonzero(known.labels == 0)]
    table = predict(fit(known.take(rows), settings("squares")), known.without_labels()).table
    assert table.filter(like="positive_at").empty


def test_a_lesion_without_a_label_is_listed_and_not_trained_on(known):
    result = evaluate(with_first(known, label=None), settings("squares", evaluation__extras=False))
    assert len(result.predictions) == len(known) - 1
    assert [one.reason for one in result.cohort.excluded] == ["it has no label"]
    with pytest.raises(InputError, match=r"No lesion .* has a label"):
        fit(known.without_labels())
    with pytest.raises(InputError, match="needs both classes"):
        fit(known.take(np.flatnonzero(known.labels)))


def test_one_lesion_with_its_adc_doubled_gets_no_call(known, new):
    model = fit(known, settings("squares"))
    first = scaled(new.take([0]), "adc", 1.9).lesions[0]
    calls = predict(model, with_first(new, crops=first.crops)).table[CALL]
    assert list(calls.isna()) == [True] + [False] * (len(new) - 1)
