"""A small 3-D network in Flax, and a study of its learning rate whose trials train under vmap.

pca-jax evaluate --recipe=experiments.examples.network3d:recipe --evaluation.compare=default ...
python -m experiments.examples.network3d DATA
"""

import sys

import jax
import optax
from flax import linen as nn
from sklearn.linear_model import LogisticRegression

import pca_jax
from pca_jax import NetworkSettings, Recipe, Settings


class SmallNet(nn.Module):
    width: int

    @nn.compact
    def __call__(self, cubes: jax.Array, train: bool) -> jax.Array:
        maps = nn.relu(nn.Conv(self.width, (3, 3, 3), strides=2)(cubes))
        maps = nn.relu(nn.Conv(self.width, (3, 3, 3), strides=2)(maps))
        return nn.Dense(4)(nn.Dropout(0.5, deterministic=not train)(maps.mean(axis=(1, 2, 3))))


def recipe(
    settings: Settings, width: int = 8, network: NetworkSettings = NetworkSettings(side_mm=16)
) -> Recipe:
    net = pca_jax.network_features(
        SmallNet(width), settings.modalities, network, form="3d", optimiser=optax.adamw
    )
    head = pca_jax.sklearn_head(LogisticRegression(C=0.01))
    return Recipe([net], head, is_scale_free=True)


def study(data: str, settings: Settings = Settings()) -> pca_jax.Study:
    settings = pca_jax.override(settings, {"recipe": recipe, "evaluation.trials_at_once": 3})
    trials = pca_jax.plan_trials(settings, ["network.rate=3e-4,1e-3,3e-3"])
    return pca_jax.sweep(pca_jax.load_cohort(data, settings), trials, settings)


if __name__ == "__main__":
    print(result := study(sys.argv[1]), result.trials, sep="\n")
