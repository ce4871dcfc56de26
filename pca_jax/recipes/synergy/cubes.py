"""Statistical features: the mean, SD and quartiles of a cube at each scale and shift."""

from functools import partial

import numpy as np
from jaxtyping import Float

from pca_jax.data.cohort import Cohort
from pca_jax.data.crop import Crop
from pca_jax.parallel import map_streams
from pca_jax.recipes.synergy.boxes import STATISTICS, box_statistics, voxel_ranges
from pca_jax.recipes.synergy.settings import ViewSettings
from pca_jax.stages import Extractor, Features, State


def statistical_features(modality: str, views: ViewSettings) -> Extractor:
    name = f"{modality}.statistics"

    def apply(_: State, cohort: Cohort) -> Features:
        values = map_streams(partial(cube_statistics, views), cohort.crops(modality), name, limit=3)
        return Features(np.stack(values), tuple(f"{name}.{one}" for one in STATISTICS))

    return Extractor(name, views, apply)


def cube_statistics(views: ViewSettings, crop: Crop) -> Float[np.ndarray, "view 5"]:
    shifts, sides = np.array(views.shifts_mm), np.array(views.cube_sides_mm)
    ranges = [voxel_ranges(crop.positions_mm(axis), shifts, sides) for axis in range(3)]
    return box_statistics(crop.voxels, crop.exists, ranges)
