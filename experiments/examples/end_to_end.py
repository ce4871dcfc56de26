"""The first paper's dictionaries and a classifier, trained as one by jax.grad through the coding.

pca-jax evaluate --recipe=experiments.examples.end_to_end:recipe --evaluation.compare=default ...
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.linear_model import LogisticRegression

from pca_jax import Cohort, Extractor, Features, Recipe, Settings, patches, sklearn_head
from pca_jax.ops.dictionary import residuals


def log_odds(params: dict, rows: jax.Array) -> jax.Array:
    """For each lesion, a linear function of its views' mean log residuals in two dictionaries."""
    atoms = params["atoms"] / jnp.linalg.norm(params["atoms"], axis=2, keepdims=True)
    errors = residuals(atoms, rows.reshape(-1, 49), sparsity=3).reshape(len(rows), -1, 2)
    return jnp.log(errors + 0.1).mean(axis=1) @ params["weights"] + params["bias"]


@jax.jit
def step(params: dict, moments: optax.OptState, rows: jax.Array, labels: jax.Array) -> tuple:
    loss, gradients = jax.value_and_grad(
        lambda own: optax.sigmoid_binary_cross_entropy(log_odds(own, rows), labels).mean()
    )(params)
    updates, moments = optax.adam(0.02).update(gradients, moments)
    return optax.apply_updates(params, updates), moments, loss


def recipe(settings: Settings, atoms: int = 8, steps: int = 40) -> Recipe:
    def texture(modality: str) -> Extractor:
        def views(cohort: Cohort) -> np.ndarray:
            own = patches(cohort, modality, form="2d", side_mm=14, pixels=7, shifts_mm=[-1, 1])
            return np.log1p(own.clip(0)).reshape(len(cohort), -1, 49)

        def fit(_: None, key: jax.Array, cohort: Cohort) -> dict:
            rows, losses = views(cohort), []
            start = 1 + 0.3 * jax.random.normal(key, (2, atoms, 49))
            params = {"atoms": start, "weights": jnp.array([1.0, -1.0]), "bias": jnp.zeros(())}
            moments = optax.adam(0.02).init(params)
            for _step in range(steps):
                params, moments, loss = step(params, moments, rows, cohort.labels)
                losses.append(loss)
            return params | {"loss": losses}

        def apply(state: dict, cohort: Cohort) -> Features:
            values = np.asarray(log_odds(state, jnp.asarray(views(cohort))))
            return Features(values[:, None, None], (f"{modality}.texture.logit",))

        return Extractor(f"{modality}.texture", None, apply, fit)

    head = sklearn_head(LogisticRegression())
    return Recipe([texture(one) for one in settings.modalities], head, is_scale_free=True)
