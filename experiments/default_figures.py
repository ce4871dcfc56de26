"""The table of results in docs/default.md: the default recipe under changes to its data.

    python -m experiments.default_figures EQUALISED_TABLE PHYSICAL_TABLE

Each row is a mean over five draws of five folds. Marks, noise and labels are drawn anew each time.
"""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import pca_jax
from pca_jax import Cohort, Settings

DRAWS, MOVE_MM, NOISE_COLUMNS = 5, 4.0, 100
IMAGES = ("t2", "adc", "ktrans")
PLAIN = pca_jax.override(Settings(modalities=IMAGES), {"evaluation.extras": False})


def with_moved_marks(cohort: Cohort, seed: int) -> Cohort:
    """Each mark moves in a random axial direction, the same in all of its images."""
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(cohort))
    moves = MOVE_MM * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    crops = (
        {name: crop._replace(origin_mm=crop.origin_mm - move) for name, crop in one.crops.items()}
        for one, move in zip(cohort.lesions, moves, strict=True)
    )
    return _with(cohort, "crops", crops)


def with_noise(cohort: Cohort, seed: int) -> Cohort:
    noise = np.random.default_rng(seed).normal(size=(len(cohort), NOISE_COLUMNS))
    covariates = (
        {**one.covariates, **{f"noise_{k}": f"{value:.4f}" for k, value in enumerate(row)}}
        for one, row in zip(cohort.lesions, noise, strict=True)
    )
    return _with(cohort, "covariates", covariates)


def with_random_labels(cohort: Cohort, seed: int) -> Cohort:
    owners = np.unique(cohort.patients, return_inverse=True)[1]
    is_positive = np.random.default_rng(seed).random(len(cohort)) < cohort.labels.mean()
    return _with(cohort, "label", is_positive[owners].astype(int).tolist())


def _with(cohort: Cohort, field: str, values: Iterable[Any]) -> Cohort:
    pairs = zip(cohort.lesions, values, strict=True)
    return replace(cohort, lesions=tuple(replace(one, **{field: value}) for one, value in pairs))


def measure(
    cohort: Cohort, change: Callable[[Cohort, int], Cohort] | None = None, **flags: Any
) -> pd.Series:
    rows = []
    for seed in range(DRAWS) if change else [0]:
        draws = {"seed": seed, "evaluation.repeats": 1 if change else DRAWS}
        settings = pca_jax.override(PLAIN, draws | flags)
        found = pca_jax.evaluate(change(cohort, seed) if change else cohort, settings).metrics
        rows.append(
            {
                **found["auc"],
                "brier": found["brier"]["value"],
                "slope": found["calibration"]["slope"],
            }
        )
    return pd.DataFrame(rows).astype(float).mean()


def main(equalised_table: str, physical_table: str) -> None:
    equalised = pca_jax.load_cohort(equalised_table, Settings(modalities=(*IMAGES, "dwi")))
    physical = pca_jax.load_cohort(physical_table)

    def show(name: str, found: pd.Series) -> None:
        print(f"{name:50}", *(f"{key} {value:.3f}" for key, value in found.items()), flush=True)

    for name, cohort in (("Equalised", equalised), ("Physical", physical)):
        show(name, measure(cohort))
        show(f"{name}, without Ktrans", measure(cohort, modalities="t2,adc"))
        show(f"{name}, without the zone", measure(cohort, covariates=""))
        show(f"{name}, the recipe squares", measure(cohort, recipe="squares"))
    show("Equalised, with DWI", measure(equalised, modalities="t2,adc,ktrans,dwi"))
    show("Equalised, on the folds of the next rows", measure(equalised, lambda same, _: same))
    show("Equalised, marks moved", measure(equalised, with_moved_marks))
    show("Equalised, noise", measure(equalised, with_noise, covariates="zone,noise_*"))
    show("Equalised, random labels", measure(equalised, with_random_labels))
    shipped = {"pooling.learn": False, "sizes": False}
    for modalities, covariates in (("adc,ktrans", "zone"), ("adc", "zone"), ("adc", "")):
        found = measure(physical, None, modalities=modalities, covariates=covariates, **shipped)
        show(f"Shipped design, {modalities} {covariates}", found)


if __name__ == "__main__":
    main(*sys.argv[1:])
