"""The recipe `synergy` on 330 lesions split 232/98, from crops to scores, beside stock parts."""

import jax
import numpy as np

from experiments.benchmarks import peers, torch_cifar
from experiments.benchmarks.inputs import (
    DICTIONARY,
    PAPERS_LESIONS,
    VIEWS,
    phantom,
    synergy_settings,
)
from experiments.benchmarks.scaling import time_whole_method
from experiments.benchmarks.timing import (
    Context,
    Row,
    Timing,
    compare,
    in_new_process,
    require,
    time_once,
)
from pca_jax.data.cohort import Cohort
from pca_jax.data.crop import Crop
from pca_jax.evaluation.metrics import auc
from pca_jax.evaluation.splits import Fold, make_folds
from pca_jax.features.views import fit_scaling, standardise
from pca_jax.heads.forest import probabilities
from pca_jax.modalities import modality_of
from pca_jax.networks.cifar_net import CONVOLUTIONS, CifarNet
from pca_jax.networks.training import initial_params
from pca_jax.parallel import map_streams
from pca_jax.recipes.synergy.boosting import fit_forest
from pca_jax.recipes.synergy.cnn import POOL_SLOTS
from pca_jax.recipes.synergy.pretrained import SHIPPED_WEIGHTS, read_weights
from pca_jax.recipes.synergy.settings import BoostingSettings, CnnSettings


def run(context: Context) -> list[Row]:
    lesions = context.size(PAPERS_LESIONS, 12)
    ours, _ = in_new_process(time_whole_method, context, lesions)
    theirs = in_new_process(_time_stock_parts, context, lesions)
    aucs = f"synthetic AUC {ours.result:.2f} and {theirs.result:.2f}"
    agreement = require(context.quick or abs(ours.result - theirs.result) < 0.06, aucs)
    stage = f"the whole method, {lesions} lesions, compiling included"
    return [compare(stage, "PyTorch, SPAMS, LightGBM, SciPy, NumPy", 2, ours, theirs, agreement)]


def _time_stock_parts(context: Context, lesions: int) -> Timing:
    cohort, settings = phantom(lesions), synergy_settings(context)
    (fold,) = make_folds(cohort, settings)
    return time_once(lambda: _from_stock_parts(cohort, fold, context.size(CnnSettings.steps, 2)))


def _from_stock_parts(cohort: Cohort, fold: Fold, steps: int) -> float:
    peers.torch.set_num_threads(1)  # one stream a core is its faster way
    parts = map_streams(lambda one: _features(cohort, fold, one, steps), cohort.modalities, "peers")
    features = np.concatenate(parts, axis=2)
    rows = features[fold.train].reshape(-1, features.shape[2])
    # LightGBM is the fastest peer here, so both sides have the same head.
    forest = fit_forest(
        BoostingSettings(), 0, rows, np.repeat(cohort.labels[fold.train], VIEWS.count)
    )
    scores = probabilities(forest, features[fold.test].reshape(-1, features.shape[2]))
    return auc(cohort.labels[fold.test], scores.reshape(len(fold.test), -1).mean(axis=1))


def _features(cohort: Cohort, fold: Fold, modality: str, steps: int) -> np.ndarray:
    scaling = fit_scaling(cohort.take(fold.train), modality_of(modality))
    crops = [standardise(crop, scaling) for crop in cohort.crops(modality)]
    classes = [fold.train[cohort.labels[fold.train] == label] for label in range(2)]
    statistics = np.array([peers.numpy_statistics(crop) for crop in cohort.crops(modality)])
    return np.concatenate(
        [_deep(crops, classes, steps), statistics, _texture(crops, classes)], axis=2
    )


def _deep(crops: list[Crop], classes: list[np.ndarray], steps: int) -> np.ndarray:
    offsets, generator = peers.view_offsets(VIEWS.cnn_sides_mm, 25, 3), np.random.default_rng(0)

    def draw(rows: np.ndarray) -> np.ndarray:
        chosen = generator.integers(VIEWS.count, size=(len(rows), -(-POOL_SLOTS // len(rows))))
        views = [
            peers.scipy_views(crops[row], offsets[:, some])
            for row, some in zip(rows, chosen, strict=True)
        ]
        return np.concatenate(views)[:POOL_SLOTS]

    pretrained, params = (
        read_weights(SHIPPED_WEIGHTS),
        initial_params(CifarNet(), jax.random.key(0), 25),
    )
    net = torch_cifar.torch_net(params | {name: pretrained[name] for name in CONVOLUTIONS})
    torch_cifar.torch_fine_tune(net, np.array([draw(rows) for rows in classes]), steps)
    views = (peers.scipy_views(crop, offsets) for crop in crops)
    return np.array([torch_cifar.torch_features(net, one) for one in views])


def _texture(crops: list[Crop], classes: list[np.ndarray]) -> np.ndarray:
    offsets = peers.view_offsets(VIEWS.cube_sides_mm, 7, 1)
    patches = np.array([peers.scipy_views(crop, offsets).reshape(-1, 49) for crop in crops])
    every, residuals = patches.reshape(-1, 49), []
    for rows in classes:
        atoms = peers.spams_dictionary(
            patches[rows].reshape(-1, 49), DICTIONARY.iterations, DICTIONARY.batch_size
        )
        residuals.append(((every - peers.spams_codes(atoms, every) @ atoms) ** 2).sum(axis=1))
    return np.stack(residuals, axis=1).reshape(len(crops), -1, 2)
