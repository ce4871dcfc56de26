"""The columns of a lesion table that a clinic knows without measuring the images."""

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import as_numbers, is_given
from pca_jax.errors import InputError

TITLES = {
    "pirads": "PI-RADS",
    "age": "Age",
    "psa": "PSA",
    "psa_density": "PSA density",
    "prostate_volume": "Prostate volume",
}
OF_PATIENT = tuple(name for name in TITLES if name != "pirads")


def is_readable(cohort: Cohort, column: str) -> bool:
    """A column that no recipe uses may be absent, or hold text such as ages in bands."""
    try:
        for one in cohort.lesions:
            as_numbers(one, column)
    except InputError:
        return False
    return is_given(cohort.lesions, column)
