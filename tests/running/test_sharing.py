"""Which trials of a study share a fit, a batch or nothing."""

import pytest

from pca_jax.running.method import Method
from pca_jax.running.workspace import _shape
from tests.runs import small

NETWORK = "experiments.examples.network3d:recipe"


@pytest.mark.parametrize(
    ("recipe", "name", "change", "shared"),
    [
        ("synergy", "adc.cnn", {"boosting__depth": 3}, "fit"),
        ("synergy", "adc.cnn", {"modalities": "adc,ktrans"}, "fit"),
        ("synergy", "adc.cnn", {"cnn__dropout": 0.1}, "batch"),
        ("synergy", "adc.cnn", {"cnn__steps": 5}, "nothing"),
        ("synergy", "adc.texture", {"dictionary__beta_end": 0.02}, "batch"),
        ("synergy", "adc.texture", {"dictionary__atoms": 9}, "nothing"),
        ("default", "adc.pooled", {"unrelated_images": "adc"}, "nothing"),
        (NETWORK, "images.network", {"network__rate": 0.1}, "batch"),
        (NETWORK, "images.network", {"width": 4}, "nothing"),
    ],
)
def test_a_change_of_settings(recipe, name, change, shared):
    methods = [Method.of(small(recipe=recipe, **own)) for own in ({}, change)]
    keys = {one.extractor_keys[name] for one in methods}
    shapes = {_shape(k, one) for one in methods for k in one.recipe.extractors if k.name == name}
    assert (len(keys), len(shapes)) == {"fit": (1, 1), "batch": (2, 1), "nothing": (2, 2)}[shared]
