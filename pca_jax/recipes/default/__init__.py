"""Our own: one number from each image, in regressions that start from what radiology expects."""

from typing import TYPE_CHECKING

from pca_jax.recipes.default.settings import PoolingSettings
from pca_jax.settings import Settings
from pca_jax.settings.fields import setting
from pca_jax.settings.logistic import LogisticSettings

if TYPE_CHECKING:
    from pca_jax.stages import Recipe


def recipe(
    settings: Settings,
    pooling: PoolingSettings = PoolingSettings(),
    logistic: LogisticSettings = LogisticSettings(),
    sizes: bool = setting(True, "Use sizes and outlines, if every training lesion has one."),
) -> "Recipe":
    from pca_jax.recipes.default.composition import compose

    return compose(settings, pooling, logistic, sizes)
