"""Deep features: the ten last hidden neurons of a fine-tuned CIFAR-net."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from pca_jax.data.cohort import Cohort
from pca_jax.digest import digest
from pca_jax.features.views import Viewer, fit_scaling
from pca_jax.modalities import Modality
from pca_jax.networks.cifar_net import VIEW_PIXELS, CifarNet
from pca_jax.networks.training import Params, Rates, fine_tune
from pca_jax.ops.pool import Pool
from pca_jax.ops.sampling import orthogonal_views
from pca_jax.parallel import stepwise
from pca_jax.recipes.synergy.pretrained import SHIPPED_WEIGHTS, read_weights
from pca_jax.recipes.synergy.settings import CnnSettings, ViewSettings
from pca_jax.stages import Extractor, Features, State

POOL_SLOTS = 16384  # views of each class to train on
TRAINING_BYTES_PER_VIEW = 2**20
NEURONS = tuple(f"neuron{number}" for number in range(1, 11))


def cnn_features(modality: Modality, views: ViewSettings, settings: CnnSettings) -> Extractor:
    """Columns `cnn.neuron1` to `cnn.neuron10`, and the net's own `cnn_output.probability`."""
    viewer = Viewer(
        modality.name, orthogonal_views, views.shifts_mm, views.cnn_sides_mm, VIEW_PIXELS
    )
    pretrained = read_weights(Path(settings.weights or SHIPPED_WEIGHTS))
    settings = replace(settings, weights=digest(pretrained))
    name = f"{modality.name}.cnn"
    columns = (*(f"{name}.{neuron}" for neuron in NEURONS), f"{name}_output.probability")

    def prepare(seed: int, cohort: Cohort) -> tuple[State, Pool]:
        scaling = fit_scaling(cohort, modality)
        return scaling, viewer.draw_pool(scaling, cohort, POOL_SLOTS, seed)

    def fit(own: tuple, key: Array, data: tuple[State, Pool]) -> State:
        return fit_network(pretrained, own[-1], key, data[1]) | {"scaling": data[0]}

    def apply(state: State, cohort: Cohort, numbers: Sequence[int] = ()) -> Features:
        outputs = partial(network_outputs, jax.device_put(state["params"]))
        values = viewer.map_lesions(outputs, state["scaling"], cohort, name, numbers)
        return Features(values, columns)

    memory = settings.batch_size * TRAINING_BYTES_PER_VIEW
    return Extractor(
        name, (modality, views, settings), apply, fit, prepare, trial_bytes=memory, apply_at=apply
    )


def fit_network(pretrained: Params, settings: CnnSettings, key: Array, pool: Pool) -> State:
    rates = Rates(*map(jnp.float32, (settings.conv_rate, settings.dense_rate, settings.dropout)))
    steps = stepwise(range(settings.steps), "fine-tuning")
    params, losses = fine_tune(pretrained, rates, key, pool, steps, settings.batch_size)
    return {"params": params, "loss": losses}


@jax.jit
def network_outputs(
    params: Params, views: Float[Array, "view side side 3"]
) -> Float[Array, "view 11"]:
    """The ten neurons, then the probability of significance."""
    hidden, logits = CifarNet().apply({"params": params}, views)
    return jnp.concatenate([hidden, jax.nn.softmax(jnp.asarray(logits))[:, 1:]], axis=1)
