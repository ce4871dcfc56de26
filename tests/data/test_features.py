import numpy as np
import pandas as pd
import pytest

from pca_jax.data.loading import load_cohort
from pca_jax.data.tables.covariates import expand_covariates
from pca_jax.errors import InputError
from pca_jax.settings import Settings
from tests.data.writers import load, patient_row, refusal, save_table

COUNT = 12
LESIONS = pd.DataFrame(
    {"patient": [f"p{n}" for n in range(COUNT)], "lesion": 1, "label": [0, 1] * (COUNT // 2)}
)
NAMES = ("original_glcm_id", "original_firstorder_mean", "wavelet_llh_glrlm_runentropy")


def radiomics():
    values = np.random.default_rng(0).normal(size=(3, COUNT)).round(4)
    headers = ("original_glcm_Id", "original_firstorder_Mean", "wavelet-LLH_glrlm_RunEntropy")
    return LESIONS.assign(
        Image="gone/t2.nrrd",
        Mask="gone/mask.nrrd",
        **{
            "diagnostics_Versions_PyRadiomics": "v3.1.0",
            "diagnostics_Mask-original_VoxelNum": 837,
            "diagnostics_Image-original_Spacing": "(0.5, 0.5, 3.0)",
        },
        **dict(zip(headers, values, strict=True)),
    )


def saved(folder, frame):
    frame.to_csv(folder / "features.csv")
    return str(folder / "features.csv")


def test_features_are_joined_by_name_and_not_by_order(tmp_path):
    cohort = load(LESIONS, features=saved(tmp_path, radiomics()[::-1]))
    assert (cohort.features, cohort.modalities) == (NAMES, ())
    joined = [float(one.covariates["original_glcm_id"]) for one in cohort.lesions]
    assert joined == list(radiomics()["original_glcm_Id"])
    assert expand_covariates(["Original_*", "PI-RADS"], cohort) == (*NAMES[:2], "pirads")
    with pytest.raises(InputError, match=r"matches log_\*"):
        expand_covariates(["log_*"], cohort)


def test_features_beside_images_or_alone(tmp_path):
    table = save_table(tmp_path, patient_row(tmp_path, 0), patient_row(tmp_path, 1))
    features = saved(tmp_path, radiomics().drop(columns="lesion"))
    beside, alone = load(table, features=features), load(table, ("none",), features=features)
    assert (beside.modalities, alone.modalities, alone.lesions[0].crops) == (("t2",), (), {})
    assert beside.features == alone.features == NAMES
    assert any("match no lesion" in text and "row 4" in text for text in beside.remarks)


def test_pyradiomics_output_is_a_table_of_its_own(tmp_path):
    path = saved(tmp_path, radiomics())
    assert load(path).features == NAMES
    assert load_cohort(path, Settings(covariates=("wavelet*",))).features == NAMES[2:]


@pytest.mark.parametrize("is_joined", [False, True])
def test_no_outcome_or_identifier_becomes_a_feature(tmp_path, is_joined):
    label = LESIONS["label"]
    frame = radiomics().assign(
        Gleason=6 + label,
        ISUP=1 + label,
        study_id=np.arange(COUNT) * 7,
        fold=[1, 2, 3] * 4,
        n=range(1, COUNT + 1),
        result=1 - label,
        bx=label * np.repeat([2, 4], 6),
        scanner="Skyra",
    )
    cohort = load(LESIONS, features=saved(tmp_path, frame)) if is_joined else load(frame)
    assert cohort.features == NAMES


def test_rows_that_do_not_fit_are_named(tmp_path):
    def message(frame, lesions=LESIONS):
        return refusal(lesions, features=saved(tmp_path, frame))

    frame = radiomics()
    assert "no row for lesion 1 of patient p0" in message(frame[1:])
    assert "row 14 has the same patient and lesion as features.csv row 2" in message(
        pd.concat([frame, frame[:1]])
    )
    assert "row 0: psa_x in features.csv is 'n.d.'" in message(
        frame.assign(psa_x=["n.d.", *np.linspace(1, 2, 11)])
    )
    twins = pd.concat([LESIONS, LESIONS[:1].assign(lesion=2)])
    assert "has no column lesion" in message(frame.drop(columns="lesion"), twins)
    assert "cannot be opened" in refusal(LESIONS, features="nowhere.csv")


def test_a_row_has_the_same_fingerprint_when_it_is_saved_again(tmp_path):
    def fingerprints(data):
        return [one.scans["table"] for one in load(data).lesions]

    first = fingerprints(radiomics())
    assert fingerprints(saved(tmp_path, radiomics().iloc[::-1, ::-1])) == first[::-1]
    assert len(set(first)) == COUNT


def test_without_places_a_column_named_like_an_image_holds_measurements():
    cohort = load(LESIONS.assign(ADC=np.linspace(700.5, 1300, COUNT)))
    assert (cohort.features, cohort.modalities) == (("adc",), ())


def test_a_code_among_features_is_refused_but_a_high_measurement_is_not():
    frame = pd.DataFrame({"patient": list("abc"), "label": [0, 1, 0], "free_psa": [2.5, 4, 99]})
    assert load(frame).features == ("free_psa",)
    assert "free_psa is -99, which looks like a code" in refusal(frame.replace(99, -99))
