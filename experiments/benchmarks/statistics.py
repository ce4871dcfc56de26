"""The statistics of 1,715 cubes of each crop, beside vectorised NumPy."""

from functools import partial

import numpy as np

from experiments.benchmarks.inputs import VIEWS, phantom
from experiments.benchmarks.peers import numpy_statistics
from experiments.benchmarks.timing import Context, Row, compare, require, time_best
from pca_jax.parallel import map_streams
from pca_jax.recipes.synergy.cubes import cube_statistics


def run(context: Context) -> list[Row]:
    cohort = phantom(context.size(16, 1))
    # The peer has no mask.
    crops = [
        crop._replace(exists=np.ones_like(crop.exists))
        for modality in cohort.modalities
        for crop in cohort.crops(modality)
    ]
    ours = time_best(lambda: map_streams(partial(cube_statistics, VIEWS), crops, "statistics"))
    theirs = time_best(lambda: map_streams(numpy_statistics, crops, "statistics"))
    gap = np.abs(np.subtract(ours.result, theirs.result)).max()
    agreement = require(gap < 1e-4, f"within {gap:.0e}")
    return [compare(f"cube statistics, {len(crops)} crops", "NumPy", 5, ours, theirs, agreement)]
