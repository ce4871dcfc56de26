"""1,715 2.5-D views of each crop, beside SciPy and SimpleITK."""

import numpy as np

from experiments.benchmarks.inputs import VIEWS, phantom
from experiments.benchmarks.peers import itk_views, scipy_views, view_offsets
from experiments.benchmarks.timing import Context, Row, compare, require, time_best
from pca_jax.features.views import Viewer
from pca_jax.ops.sampling import orthogonal_views
from pca_jax.parallel import map_streams

UNSCALED = {"knee": np.float32(0), "mean": np.float32(0), "sd": np.float32(1)}


def run(context: Context) -> list[Row]:
    cohort, offsets = phantom(context.size(4, 1)), view_offsets(VIEWS.cnn_sides_mm, 25, 3)
    crops = [crop for modality in cohort.modalities for crop in cohort.crops(modality)]
    viewer = Viewer("any", orthogonal_views, VIEWS.shifts_mm, VIEWS.cnn_sides_mm, 25)
    ways = {
        "ours": lambda crop: np.asarray(viewer.views(UNSCALED, crop)),
        "SciPy": lambda crop: scipy_views(crop, offsets),
        "SimpleITK": lambda crop: itk_views(crop, VIEWS.cnn_sides_mm, 25, 3),
    }
    timings = {
        name: time_best(lambda way=way: map_streams(lambda c: way(c)[::97].copy(), crops, "views"))  # type: ignore[misc]
        for name, way in ways.items()
    }
    ours, rows = timings.pop("ours"), []
    for name, theirs in timings.items():
        # Past the outer slice ITK repeats the nearest voxel, where the others interpolate.
        equal = np.isclose(ours.result, theirs.result, atol=1e-3).mean()
        agreement = require(equal > 0.9, f"{equal:.1%} of pixels equal")
        rows.append(compare(f"2.5-D views, {len(crops)} crops", name, 10, ours, theirs, agreement))
    return rows
