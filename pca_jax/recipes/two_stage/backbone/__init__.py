"""Deep features from a frozen, pretrained network."""

from pca_jax.recipes.two_stage.backbone.extractor import deep_features
from pca_jax.recipes.two_stage.backbone.frozen import Backbone
from pca_jax.recipes.two_stage.backbone.loading import load_backbone

__all__ = ["Backbone", "deep_features", "load_backbone"]
