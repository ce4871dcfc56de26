from dataclasses import replace

import numpy as np
import pandas as pd
from tableone import TableOne

from pca_jax.data.cohort import Exclusion
from pca_jax.evaluation.doubts import exclusion_warnings, missing_image_warnings
from pca_jax.evaluation.splits import Fold
from pca_jax.report.characteristics import characteristics
from pca_jax.report.flow import flow_boxes
from tests.evaluation.tables import cohort_of

HOLDOUT = [Fold(1, "test", np.arange(40), np.arange(40, 60))]


def test_the_characteristics_are_tableones():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"patient": np.arange(60) // 2, "label": rng.random(60) < 0.3})
    frame["age"] = np.repeat(np.append(rng.integers(50, 80, 27), [np.nan] * 3), 2)
    frame["zone"] = rng.choice(["PZ", "TZ", None], 60)
    frame["site"] = np.where(frame["patient"] % 3, "A", "B")
    cells = {name: frame[name].fillna("") for name in ("zone", "site")} | {"name": ["Doe"] * 60}
    ages = ["" if np.isnan(age) else age for age in frame["age"]]
    cohort = cohort_of(frame["patient"], frame["label"].astype(int), age=ages, **cells)
    ours = pd.DataFrame(characteristics(cohort, HOLDOUT, {}).rows).set_index("Characteristic")
    assert "Doe" not in ours.to_csv()
    assert [*ours.loc["Lesions", ["All", "Training", "Test"]]] == ["60", "40", "20"]
    patients = frame.groupby("patient").agg({"age": "first", "label": "max", "site": "first"})
    columns = {
        "label": {"False": "Not significant", "True": "Significant"},
        "site": {"B": "Site B"},
    }
    for by, names in columns.items():
        aged = TableOne(patients, ["age"], [], groupby=by, nonnormal=["age"]).tableone
        zoned = TableOne(frame, ["zone"], ["zone"], groupby=by, include_null=False, decimals=0)
        aged, zoned = aged.droplevel(0, axis=1).iloc[1], zoned.tableone.droplevel(0, axis=1).iloc[1]
        assert ours.loc["Age, blank", "All"] == str(aged["Missing"])
        assert ours.loc["Zone, blank", "All"] == str(zoned["Missing"])
        for theirs, name in ({"Overall": "All"} | names).items():
            assert ours.loc["Age", name] == aged[theirs].replace(".0", "").replace(",", ", ")
            assert ours.loc["Zone PZ", name] == zoned[theirs].replace(")", "%)")


def test_the_flow_counts_every_lesion_once_and_many_exclusions_are_a_warning():
    cohort = cohort_of(np.arange(60) // 2, np.arange(60) % 4 == 0)
    excluded = tuple(
        Exclusion(patient=f"x{k}", lesion="1", label=k % 2, reason=f"it lies {k}.5 mm outside t2")
        for k in range(8)
    )
    many = replace(cohort, excluded=excluded)
    assert [text for text, _ in flow_boxes(many, HOLDOUT)] == [
        "Listed: 68 lesions of 38 patients\n19 significant",
        "Excluded: 8 lesions of 8 patients, 4 significant\n• 8: it lies … mm outside t2",
        "For training only: 40 lesions of 20 patients\n10 significant",
        "Scored: 20 lesions of 10 patients\n5 significant",
    ]
    assert exclusion_warnings(many)[0].startswith("8 of 68 lesions were excluded")
    assert not exclusion_warnings(replace(cohort, excluded=excluded[:2]))


def test_many_lesions_without_an_image_are_a_warning():
    cohort = cohort_of(range(20), np.arange(20) % 2)
    lacking = [{"adc": "none", "t2": "none"}] * 2 + [{"adc": "none"}] + [{}] * 17
    lesions = (replace(one, missing=k) for one, k in zip(cohort.lesions, lacking, strict=True))
    (warning,) = missing_image_warnings(replace(cohort, lesions=tuple(lesions)), ["t2", "adc"])
    assert warning.startswith("3 of 20 lesions have no usable ADC image")
