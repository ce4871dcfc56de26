"""Deep features: the ten last hidden neurons of a fine-tuned CIFAR-net."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from pca_jax.data.cohort import Cohort
from pca_jax.digest import digest
from pca_jax.features.pretrained import SHIPPED_WEIGHTS, read_weights
from pca_jax.features.views import Viewer, fit_scaling
from pca_jax.networks.cifar_net import VIEW_PIXELS, CifarNet
from pca_jax.networks.training import Params, Rates, fine_tune
from pca_jax.ops.pool import Pool
from pca_jax.ops.sampling import orthogonal_views
from pca_jax.ops.trials import lanes_per_device, map_trials
from pca_jax.parallel import stepwise
from pca_jax.settings import CnnSettings, ViewSettings
from pca_jax.stages import Extractor, Features, State, Trial

POOL_SLOTS = 16384  # views of each class to train on
TRAINING_BYTES_PER_VIEW = 2**20
NEURONS = tuple(f"neuron{number}" for number in range(1, 11))


def cnn_features(modality: str, views: ViewSettings, settings: CnnSettings) -> Extractor:
    """Columns `cnn.neuron1` to `cnn.neuron10`, and the net's own `cnn_output.probability`."""
    viewer = Viewer(modality, orthogonal_views, views.shifts_mm, views.cnn_sides_mm, VIEW_PIXELS)
    start = Path(settings.weights or SHIPPED_WEIGHTS)
    settings = replace(settings, weights=digest(read_weights(start)))
    name = f"{modality}.cnn"
    columns = (*(f"{name}.{neuron}" for neuron in NEURONS), f"{name}_output.probability")

    def fit(trials: Sequence[Trial], cohort: Cohort) -> list[State]:
        scaling = fit_scaling(cohort, modality)
        pool = viewer.draw_pool(scaling, cohort, POOL_SLOTS)
        states = fit_networks(read_weights(start), [(own, seed) for (_, own), seed in trials], pool)
        return [state | {"scaling": scaling} for state in states]

    def apply(state: State, cohort: Cohort) -> Features:
        outputs = partial(network_outputs, jax.device_put(state["params"]))
        return Features(viewer.map_lesions(outputs, state["scaling"], cohort, name), columns)

    shape = views, settings.steps, settings.batch_size, settings.weights
    return Extractor(name, (views, settings), apply, fit, shape=shape)


def fit_networks(
    pretrained: Params, trials: Sequence[tuple[CnnSettings, int]], pool: Pool
) -> list[State]:
    """Fine-tune a net for each pair of settings and seed. They share steps and batch size."""
    steps, batch_size = trials[0][0].steps, trials[0][0].batch_size

    def fit(trial: tuple[Rates, Array], shared: tuple[Params, Pool]) -> tuple[Params, list[Array]]:
        numbers = stepwise(range(steps), "fine-tuning")
        return fine_tune(
            shared[0], trial[0], jax.random.key(trial[1]), shared[1], numbers, batch_size
        )

    numbers = [
        (
            Rates(*np.array([own.conv_rate, own.dense_rate, own.dropout], np.float32)),
            np.uint32(seed),
        )
        for own, seed in trials
    ]
    lanes = lanes_per_device(batch_size * TRAINING_BYTES_PER_VIEW, on_cpu=1)
    fitted = map_trials(fit, numbers, (pretrained, pool), lanes)
    return [{"params": params, "loss": np.array(losses)} for params, losses in fitted]


@jax.jit
def network_outputs(
    params: Params, views: Float[Array, "view side side 3"]
) -> Float[Array, "view 11"]:
    """The ten neurons, then the probability of significance."""
    hidden, logits = CifarNet().apply({"params": params}, views)
    return jnp.concatenate([hidden, jax.nn.softmax(jnp.asarray(logits))[:, 1:]], axis=1)
