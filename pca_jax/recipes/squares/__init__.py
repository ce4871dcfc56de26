"""Statistics of squares around the marked point, and the zone, in a logistic regression."""

from typing import TYPE_CHECKING

from pca_jax.settings import Settings
from pca_jax.settings.logistic import LogisticSettings

if TYPE_CHECKING:
    from pca_jax.stages import Recipe


def recipe(settings: Settings, logistic: LogisticSettings = LogisticSettings()) -> "Recipe":
    from pca_jax.recipes.squares.composition import compose

    return compose(settings, logistic)
