"""Any Flax module as an extractor that learns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.features.patches import patches
from pca_jax.features.views import fit_scaling, standardise
from pca_jax.modalities import KNOWN, modality_of
from pca_jax.networks.any_module import (
    Optimiser,
    Weights,
    as_net,
    at_rate,
    describe,
    initial_weights,
    training_step,
)
from pca_jax.ops.pool import Pool
from pca_jax.parallel import map_streams, stepwise
from pca_jax.settings.network import NetworkSettings
from pca_jax.stages import Extractor, Features, State

POOL_BYTES = 2**28  # of each class's training views


def network_features(
    module: Any,
    modalities: Sequence[str] | str,
    settings: NetworkSettings = NetworkSettings(),
    *,
    form: str = "3d",
    optimiser: Optimiser = optax.adam,
    name: str = "",
) -> Extractor:
    """An extractor that trains a Flax module on the training lesions' patches.

    A linear layer on top of the module's outputs gives the log-odds, and both are trained by the
    cross-entropy. The columns are `NAME.output1`, `NAME.output2` and so on, and `NAME.logit`.

    Args:
        module: A module of Linen or NNX. It gets a batch of standardised patches, with the images
            as channels, and gives some numbers for each. Dropout and batch norms are switched by
            its argument `train`, `training` or `deterministic`, or in NNX by `train()`.
        modalities: The images that it is shown.
        settings: The patches, and the training.
        form: `3d`, `2.5d` or `2d`, as for `patches`.
        optimiser: A function from the learning rate to an optimiser of optax, such as
            `optax.adam`. An optimiser itself works too, and then keeps its own rate.
        name: The extractor's name; by default `adc.network`, or `images.network` for several.
    """
    names = (modalities,) if isinstance(modalities, str) else tuple(modalities)
    name = name or f"{names[0] if len(names) == 1 else 'images'}.network"
    if not names:
        raise InputError("A network needs images. Name at least one in --modalities.")
    if any(name.startswith(f"{one}.") and names != (one,) for one in (*names, *KNOWN)):
        raise InputError(f"Name a network after an image only if it sees no other, unlike {name}.")
    net, arrays = as_net(module)

    def views(scaling: State, alone: Cohort) -> np.ndarray:
        (lesion,) = alone.lesions
        crops = {one: standardise(lesion.crops[one], scaling[one]) for one in names}
        shown = replace(alone, lesions=(replace(lesion, crops=crops),))
        side_mm, pixels, shifts_mm = settings.side_mm, settings.pixels, settings.shifts_mm or (0,)
        return patches(
            shown, names, form=form, side_mm=side_mm, pixels=pixels, shifts_mm=shifts_mm
        )[0]

    def prepare(seed: int, cohort: Cohort) -> tuple[State, Pool]:
        scaling = {one: fit_scaling(cohort, modality_of(one)) for one in names}
        generator, first = np.random.default_rng(seed), views(scaling, cohort.take([0]))
        room = POOL_BYTES // first[0].nbytes // np.bincount(cohort.labels).max()
        each = np.clip(room, 1, len(first))  # the views that each lesion gives
        counts = np.bincount(cohort.labels) * each
        examples, filled = np.zeros((2, counts.max(), *first.shape[1:]), np.float32), [0, 0]
        for row, label in enumerate(stepwise(cohort.labels, "drawing views")):
            chosen = generator.permutation(len(first))[:each]
            examples[label, filled[label] :][:each] = views(scaling, cohort.take([row]))[chosen]
            filled[label] += each
        return scaling, Pool(jnp.asarray(examples), jnp.asarray(counts))

    def fit(own: NetworkSettings, key: Array, data: tuple[State, Pool]) -> State:
        (scaling, pool), rate, losses = data, jnp.float32(own.rate), []
        start_key, key = jax.random.split(key)
        weights = initial_weights(net, arrays, start_key, pool.examples[0, :1])
        state = weights, at_rate(optimiser, rate).init(weights.trained)
        for step_key in stepwise(list(jax.random.split(key, settings.steps)), f"training {name}"):
            state, loss = training_step(
                net, optimiser, settings.batch_size, state, rate, step_key, pool
            )
            losses.append(loss)
        return {"scaling": scaling, "weights": _by_name(state[0]), "loss": losses}

    def apply(state: State, cohort: Cohort) -> Features:
        example = views(state["scaling"], cohort.take([0]))[:1]
        weights = _filled(
            initial_weights(net, arrays, jax.random.key(0), example), state["weights"]
        )

        def run(row: int) -> np.ndarray:
            return np.asarray(describe(net, weights, views(state["scaling"], cohort.take([row]))))

        values = np.stack(map_streams(run, range(len(cohort)), name))
        outputs = (f"{name}.output{number}" for number in range(1, values.shape[2]))
        return Features(values, (*outputs, f"{name}.logit"))

    return Extractor(name, settings, apply, fit, prepare)


def _by_name(weights: Weights) -> State:
    """Random keys are left out, as scoring uses none."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(weights)
        if not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    }


def _filled(template: Weights, stored: State) -> Weights:
    shapes = [
        {name: one.shape for name, one in own.items()} for own in (_by_name(template), stored)
    ]
    if shapes[0] != shapes[1]:
        raise InputError("The network is not the one that was trained. Give the same recipe.")

    def fill(path: Any, leaf: Array) -> Array:
        return jnp.asarray(stored.get(jax.tree_util.keystr(path, simple=True, separator="."), leaf))

    return jax.tree.map_with_path(fill, template)
