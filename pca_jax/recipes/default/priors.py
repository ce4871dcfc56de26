"""What is expected of each column before any label is seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pca_jax.data.tables.covariates import ZONE
from pca_jax.features.covariates import TABLE
from pca_jax.modalities import modality_of
from pca_jax.recipes.default.extent import SIZE

# Log-odds for each SD towards what is suspicious. They are round judgements, which follow the
# weight that PI-RADS gives each image. None was tuned.
IMAGE_EFFECTS = {"adc": 1.0, "ktrans": 0.7, "dwi": 0.6, "t2": 0.25}
SIZE_EFFECT = 0.4
CLINICAL_EFFECTS = {"pirads": 0.8, "psa_density": 0.6, "psa": 0.3, "age": 0.3}
EFFECT_SD = 0.35
UNKNOWN_IMAGE_SD = 0.7
ZONE_SD = 0.7  # so that the difference between two zones has an SD of 1
INTERCEPT_SD = 10.0
CLINICAL = f"{TABLE}.columns"  # the input that all of a table's other columns count as


class Expectation(NamedTuple):
    inputs: tuple[
        str, ...
    ]  # what a lesion must have for the column to count: an image, a size, ...
    effect: float = 0.0  # the prior mean, whose sign the coefficient keeps
    sd: float = 0.0  # 0 for a column that is shrunk with its group
    shares: str = ""  # columns that measure the same thing divide one prior between them


def expectation(column: str) -> Expectation:
    owner, kind, *_ = column.split(".")
    if column.startswith(f"{SIZE}."):
        return Expectation((SIZE,), SIZE_EFFECT, EFFECT_SD)
    if owner != TABLE:
        owner, kind, _ = column.rsplit(".", 2)
        modality = modality_of(owner)
        effect = IMAGE_EFFECTS.get(modality.kind, 0.0) * modality.suspicious
        inputs = (owner, SIZE) if kind == "inside" else (owner,)
        return Expectation(inputs, effect, EFFECT_SD if effect else UNKNOWN_IMAGE_SD, modality.kind)
    if kind == ZONE:
        return Expectation((f"{TABLE}.{ZONE}",), sd=ZONE_SD)
    if kind in CLINICAL_EFFECTS:
        return Expectation((CLINICAL,), CLINICAL_EFFECTS[kind], EFFECT_SD)
    return Expectation((CLINICAL,))


def shared_priors(
    expected: Sequence[Expectation], active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The prior means and SDs [case, column], of which `active` says where they count."""
    shares = np.array([one.shares for one in expected])
    alike = ((shares[:, None] == shares) & (shares != "")) | np.eye(len(shares), dtype=bool)
    parts = active / np.maximum(active.astype(int) @ alike, 1)
    effects, sds = np.reshape([(one.effect, one.sd) for one in expected], (-1, 2)).T
    return parts * effects, np.sqrt(parts) * sds
