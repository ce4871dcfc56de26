"""The extractor: each lesion's square, shown to a backbone as a grey picture."""

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.data.crop import Crop
from pca_jax.features.middle_slice import square_image
from pca_jax.modalities import Modality
from pca_jax.parallel import map_streams
from pca_jax.recipes.two_stage.backbone.frozen import Backbone, embed
from pca_jax.recipes.two_stage.regions import square_sides_mm
from pca_jax.recipes.two_stage.settings import BackboneSettings
from pca_jax.stages import Extractor, Features, State


def deep_features(
    modality: Modality, backbone: Backbone, settings: BackboneSettings, side_mm: float | None
) -> Extractor:
    """Columns `modality.deep.N`, from squares of `side_mm` or else of each lesion's own size."""
    name = f"{modality.name}.deep"

    def describe(square: tuple[Crop, float]) -> np.ndarray:
        crop, own_side_mm = square
        grey = crop._replace(voxels=to_grey(crop.voxels, modality, settings))
        return np.asarray(embed(backbone, square_image(grey, own_side_mm, backbone.pixels)))

    def apply(state: State, cohort: Cohort) -> Features:
        sides_mm = square_sides_mm(cohort, side_mm)
        squares = list(zip(cohort.crops(modality.name), sides_mm, strict=True))
        values = np.stack(map_streams(describe, squares, f"{modality.name} deep features"))
        return Features(values[:, None], tuple(f"{name}.{i}" for i in range(values.shape[1])))

    return Extractor(name, (modality, settings, side_mm), apply, weights=backbone.digest)


def to_grey(voxels: np.ndarray, modality: Modality, settings: BackboneSettings) -> np.ndarray:
    """Map to 0..1 through a fixed window, which keeps ADC and Ktrans comparable between scans."""
    window = settings.adc_window if modality.quantity else settings.relative_window
    black, white = settings.ktrans_window if modality.heavy_tailed else window
    voxels = np.clip(voxels, black, white)
    if modality.heavy_tailed:
        return (np.log(voxels / black) / np.log(white / black)).astype(np.float32)
    return (voxels - black) / (white - black)
