"""Does an update beat both training afresh and doing nothing? docs/default.md has the result.

    python -m experiments.site_update DATA

Half of the patients train a model, with most of their benign lesions left out. The other half are
a new site with a shifted ADC. Some of its patients adapt the model, and the rest test it.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import pca_jax
from pca_jax import Cohort, Model
from pca_jax.running.scoring import score

BENIGN_KEPT = 0.4
ADC_FACTORS, SITE_LESIONS, DRAWS = (0.85, 1.15), (30, 60), 40


def with_scaled_adc(cohort: Cohort, factor: float) -> Cohort:
    crops = (crop._replace(voxels=crop.voxels * factor) for crop in cohort.crops("adc"))
    pairs = zip(cohort.lesions, crops, strict=True)
    lesions = (replace(one, crops={**one.crops, "adc": crop}) for one, crop in pairs)
    return replace(cohort, lesions=tuple(lesions))


def brier_score(model: Model, cohort: Cohort) -> float:
    return float(np.nanmean((score(model, cohort).scores - cohort.labels) ** 2))


def one_draw(cohort: Cohort, settings: pca_jax.Settings, seed: int) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    names, owners = np.unique(cohort.patients, return_inverse=True)
    places = rng.permutation(len(names))[owners]  # of each lesion's patient, in a random order
    is_old = places < len(names) // 2
    is_kept = (cohort.labels == 1) | (rng.random(len(cohort)) < BENIGN_KEPT)
    old = pca_jax.fit(cohort.take(np.flatnonzero(is_old & is_kept)), settings)
    for factor in ADC_FACTORS:
        site = with_scaled_adc(cohort, factor)
        for count in SITE_LESIONS:
            last = np.sort(places[~is_old])[count - 1]
            given = site.take(np.flatnonzero(~is_old & (places <= last)))
            test = site.take(np.flatnonzero(places > last))
            yield {
                "ADC factor": factor,
                "lesions": count,
                "nothing": brier_score(old, test),
                "afresh": brier_score(pca_jax.fit(given, settings), test),
                "update": brier_score(pca_jax.update(old, given), test),
            }


def main(data: str) -> None:
    settings = pca_jax.load("prostatex").settings
    cohort = pca_jax.load_cohort(data, settings)
    table = pd.DataFrame(row for seed in range(DRAWS) for row in one_draw(cohort, settings, seed))
    for rival in ("nothing", "afresh"):
        table[f"beats {rival}"] = table["update"] < table[rival]
    print(table.groupby(["ADC factor", "lesions"]).mean().round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
