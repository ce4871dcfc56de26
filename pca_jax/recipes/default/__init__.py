"""The recipe that runs when none is named."""

from pca_jax.recipes.squares import recipe

__all__ = ["recipe"]
