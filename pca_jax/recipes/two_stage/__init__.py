"""The second paper: deep features and six statistics into two stages of SVMs."""

from typing import TYPE_CHECKING

from pca_jax.recipes.two_stage.settings import USE_SIZES, BackboneSettings, SvmSettings
from pca_jax.settings import RELATIVE_KTRANS, Settings

if TYPE_CHECKING:
    from pca_jax.stages import Recipe


def recipe(
    settings: Settings,
    relative_ktrans: bool = RELATIVE_KTRANS,
    backbone: BackboneSettings = BackboneSettings(),
    svm: SvmSettings = SvmSettings(),
    use_sizes: bool = USE_SIZES,
) -> "Recipe":
    from pca_jax.recipes.two_stage.composition import compose

    return compose(settings, relative_ktrans, backbone, svm, use_sizes)
