"""The learned extractors as scikit-learn transformers, for anyone's arrays and `Pipeline`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pca_jax.networks.cifar_net import VIEW_PIXELS
from pca_jax.ops.dictionary import residuals
from pca_jax.ops.pool import Pool, full_pool
from pca_jax.parallel import map_streams
from pca_jax.recipes.synergy.cnn import NEURONS, fit_network, network_outputs
from pca_jax.recipes.synergy.pretrained import SHIPPED_WEIGHTS, read_weights
from pca_jax.recipes.synergy.settings import CnnSettings, DictionarySettings
from pca_jax.recipes.synergy.texture import RESIDUALS, fit_texture

ROWS_AT_ONCE = 1024


class _TwoClassTransformer(TransformerMixin, BaseEstimator):
    """Standardises rows with one mean and SD, as the recipes do, and hands them to JAX."""

    random_state: Any
    _outputs: tuple[str, ...]
    _example_shape: tuple[int, ...] = (-1,)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(self._outputs, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _pool_and_key(self, X: Any, y: Any) -> tuple[Pool, jax.Array]:
        X, y = validate_data(self, X, y, dtype=np.float32, allow_nd=True)
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) != 2:
            raise ValueError(f"y must have two classes, but has {len(counts)} class(es).")
        self.mean_, self.sd_ = X.mean(), X.std() or np.float32(1)
        rows = [np.resize(np.flatnonzero(labels == label), counts.max()) for label in range(2)]
        pool = full_pool(self._examples(X)[np.stack(rows)])._replace(counts=jax.device_put(counts))
        return pool, jax.random.key(check_random_state(self.random_state).randint(2**31 - 1))

    def _examples(self, X: np.ndarray) -> np.ndarray:
        return (X.reshape(len(X), *self._example_shape) - self.mean_) / self.sd_

    def _map_rows(self, function: Callable[[np.ndarray], jax.Array], X: Any) -> np.ndarray:
        examples = self._examples(
            validate_data(self, X, dtype=np.float32, allow_nd=True, reset=False)
        )

        def run(start: int) -> np.ndarray:
            # Blocks of one size compile once, and give a row the same value in any company.
            block = examples.take(np.arange(start, start + ROWS_AT_ONCE), axis=0, mode="clip")
            return np.asarray(function(block))

        blocks = map_streams(run, range(0, len(examples), ROWS_AT_ONCE), "transforming")
        return np.concatenate(blocks)[: len(examples), : len(self._outputs)]


class DiscriminativeDictionary(_TwoClassTransformer):
    """Learns a dictionary for each of two classes, and gives a row its residual in each.

    Rows are patches of any one size. Once fitted, `components_` is [class, atom, pixel] and
    `similarity_` is the paper's Eq. 3.

    Args:
        atoms: The number of atoms in each class's dictionary.
        sparsity: The number of atoms that rebuild one patch.
        iterations: How often the atoms are updated.
        batch_size: The number of patches drawn from each class in each iteration.
        lambda_start: The sharpness of Eq. 1's discriminative term in the first iteration.
        lambda_end: The same in the last iteration.
        beta_start: The weight of Eq. 1's reconstruction term in the first iteration.
        beta_end: The same in the last iteration.
        random_state: The seed of the random choices.
    """

    _outputs = RESIDUALS

    def __init__(
        self,
        atoms: int = DictionarySettings.atoms,
        sparsity: int = DictionarySettings.sparsity,
        iterations: int = DictionarySettings.iterations,
        batch_size: int = DictionarySettings.batch_size,
        lambda_start: float = DictionarySettings.lambda_start,
        lambda_end: float = DictionarySettings.lambda_end,
        beta_start: float = DictionarySettings.beta_start,
        beta_end: float = DictionarySettings.beta_end,
        random_state: Any = None,
    ) -> None:
        self.atoms = atoms
        self.sparsity = sparsity
        self.iterations = iterations
        self.batch_size = batch_size
        self.lambda_start = lambda_start
        self.lambda_end = lambda_end
        self.beta_start = beta_start
        self.beta_end = beta_end
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        pool, key = self._pool_and_key(X, y)
        state = jax.device_get(fit_texture(DictionarySettings(**_settings(self)), key, pool))
        self.components_, self.similarity_ = state["atoms"], float(state["summary"]["similarity"])
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._map_rows(partial(residuals, self.components_, sparsity=self.sparsity), X)


class CifarNetFeatures(_TwoClassTransformer):
    """Fine-tunes the CIFAR-net on two classes, and gives a row its ten last hidden neurons.

    Rows are 25 x 25 x 3 images, flattened or not.

    Args:
        steps: The number of fine-tuning steps.
        batch_size: The number of images in each step, half from each class.
        conv_rate: The learning rate of the convolutions.
        dense_rate: The learning rate of the dense layers.
        dropout: The share of the dense layers' inputs that is dropped.
        weights: A file of weights that pre-training wrote; blank for the shipped ones.
        random_state: The seed of the random choices.
    """

    _outputs = NEURONS
    _example_shape = (VIEW_PIXELS, VIEW_PIXELS, 3)

    def __init__(
        self,
        steps: int = CnnSettings.steps,
        batch_size: int = CnnSettings.batch_size,
        conv_rate: float = CnnSettings.conv_rate,
        dense_rate: float = CnnSettings.dense_rate,
        dropout: float = CnnSettings.dropout,
        weights: str = CnnSettings.weights,
        random_state: Any = None,
    ) -> None:
        self.steps = steps
        self.batch_size = batch_size
        self.conv_rate = conv_rate
        self.dense_rate = dense_rate
        self.dropout = dropout
        self.weights = weights
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        pool, key = self._pool_and_key(X, y)
        pretrained = read_weights(Path(self.weights or SHIPPED_WEIGHTS))
        state = jax.device_get(fit_network(pretrained, CnnSettings(**_settings(self)), key, pool))
        self.params_ = state["params"]
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._map_rows(partial(network_outputs, self.params_), X)

    def _examples(self, X: np.ndarray) -> np.ndarray:
        # Channels first would reshape without complaint, into nonsense.
        if X.shape[1:] not in (self._example_shape, (np.prod(self._example_shape),)):
            raise ValueError(f"Each row must have shape {self._example_shape}, not {X.shape[1:]}.")
        return super()._examples(X)


def _settings(transformer: BaseEstimator) -> dict[str, Any]:
    return {
        name: value for name, value in transformer.get_params().items() if name != "random_state"
    }
