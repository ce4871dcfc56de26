import os
from pathlib import Path

import pytest
from hypothesis import settings

from pca_jax import fit, load_cohort
from tests.runs import small

# Compiled steps and notes of paths stay out of the user's own cache.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".pytest_cache" / "user")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("PCA_JAX_TEST_DATA")
    if not folder:
        pytest.skip("PCA_JAX_TEST_DATA is not set")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def phantom():
    return load_cohort("phantom", small())


@pytest.fixture(scope="session")
def small_model(phantom):
    return fit(phantom, small())
