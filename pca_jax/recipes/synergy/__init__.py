"""The first paper: CNN, statistical and texture features of 1,715 views, into AdaBoost."""

from typing import TYPE_CHECKING

from pca_jax.recipes.synergy.settings import (
    KINDS,
    BoostingSettings,
    CnnSettings,
    DictionarySettings,
    ViewSettings,
)
from pca_jax.settings import RELATIVE_KTRANS, Settings
from pca_jax.settings.fields import setting

if TYPE_CHECKING:
    from pca_jax.stages import Recipe


def recipe(
    settings: Settings,
    kinds: tuple[str, ...] = setting(KINDS, "The kinds of feature to use.", choices=KINDS),
    relative_ktrans: bool = RELATIVE_KTRANS,
    use_zone: bool = setting(False, "Give the trees the lesion's zone as a feature too."),
    views: ViewSettings = ViewSettings(),
    cnn: CnnSettings = CnnSettings(),
    dictionary: DictionarySettings = DictionarySettings(),
    boosting: BoostingSettings = BoostingSettings(),
) -> "Recipe":
    from pca_jax.recipes.synergy.composition import compose

    return compose(settings, kinds, relative_ktrans, use_zone, views, cnn, dictionary, boosting)
