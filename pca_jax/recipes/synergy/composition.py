"""The parts of `synergy`, put together."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pca_jax.data.tables.covariates import ZONE
from pca_jax.errors import InputError
from pca_jax.modalities import title_of
from pca_jax.recipes.synergy.boosting import averaged_column, boosted_views
from pca_jax.recipes.synergy.cnn import cnn_features
from pca_jax.recipes.synergy.cubes import statistical_features
from pca_jax.recipes.synergy.settings import (
    KINDS,
    BoostingSettings,
    CnnSettings,
    DictionarySettings,
    ViewSettings,
)
from pca_jax.recipes.synergy.texture import texture_features
from pca_jax.recipes.synergy.zone import zone_features
from pca_jax.settings import Settings
from pca_jax.stages import Chart, Head, Recipe
from pca_jax.wording import listed


def compose(
    settings: Settings,
    chosen_kinds: Sequence[str],
    relative_ktrans: bool,
    use_zone: bool,
    views: ViewSettings,
    cnn: CnnSettings,
    dictionary: DictionarySettings,
    boosting: BoostingSettings,
) -> Recipe:
    modalities, kinds = settings.modalities, [kind for kind in KINDS if kind in chosen_kinds]
    if not kinds:
        raise InputError(f"--kinds is blank. Give one or more of {', '.join(KINDS)}.")
    make = {
        "cnn": lambda modality: cnn_features(modality, views, cnn),
        "statistics": lambda modality: statistical_features(modality.name, views),
        "texture": lambda modality: texture_features(modality, views, dictionary),
    }
    extractors = [make[kind](settings.modality(one)) for one in modalities for kind in kinds]
    if not extractors:
        raise InputError("synergy needs images. Name at least one in --modalities.")
    extractors += [zone_features()] if use_zone else []
    head = boosted_views([one.name for one in extractors], boosting)
    table = _ablations(boosting, kinds, modalities)
    if not use_zone:
        table[f"{' + '.join(kinds)} / all"] = head
    sample = _sample_views(views.count, boosting.training_views, settings.seed)
    return Recipe(
        description=(
            f"Features ({', '.join(kinds)}) of {listed(map(title_of, modalities))} at "
            f"{views.count:,} shifted and scaled views of each lesion"
            f"{', and its zone,' * use_zone} go into "
            f"{'real' if boosting.engine == 'histogram' else 'discrete'} AdaBoost with "
            f"{boosting.trees} trees of depth {boosting.depth}, and the views' "
            "scores are averaged."
        ),
        initialisation=(
            "Each network's convolutions start from pretrained CIFAR-10 weights, and its dense "
            "layers at random."
            if "cnn" in kinds
            else "No pretrained weights are used."
        ),
        training=_describe_training(kinds, cnn, dictionary, boosting)
        + f" The trees learn from {len(sample)} views of each training lesion." * bool(sample),
        extractors=extractors,
        head=head,
        comparisons=table if settings.evaluation.ablations else {},
        shifts_mm=views.shifts_mm,
        has_views=True,
        training_views=sample,
        covariates=(ZONE,) if use_zone else (),
        charts=_charts,
        reach_mm=views.reach_mm,
        is_scale_free=relative_ktrans,
    )


def _sample_views(count: int, wanted: int, seed: int) -> tuple[int, ...]:
    """The same for every lesion, so that the choice of views cannot tell the classes apart."""
    chosen = np.random.default_rng(seed).permutation(count)[:wanted]
    return tuple(sorted(chosen.tolist())) if wanted < count else ()


def _charts(models: Sequence[Any], views: Mapping[str, Any]) -> dict[str, Chart]:
    from pca_jax.recipes.synergy.charts import dictionary_chart  # scoring needs no Matplotlib

    return dictionary_chart(models, views)


def _describe_training(
    kinds: Sequence[str], cnn: CnnSettings, texture: DictionarySettings, boosting: BoostingSettings
) -> str:
    sentences = {
        "cnn": (
            f"A CIFAR-net for each modality is fine-tuned by Adam for {cnn.steps} steps of "
            f"{cnn.batch_size} views, at rates of {cnn.conv_rate:g} (convolutions) and "
            f"{cnn.dense_rate:g} (dense layers), with {cnn.dropout:.0%} dropout. "
        ),
        "texture": (
            f"Two dictionaries of {texture.atoms} atoms for each modality are learned in "
            f"{texture.iterations} iterations at a sparsity of {texture.sparsity}, with lambda "
            f"from {texture.lambda_start:g} to {texture.lambda_end:g} and beta from "
            f"{texture.beta_start:g} to {texture.beta_end:g}. "
        ),
    }
    return "".join(sentences.get(kind, "") for kind in kinds) + (
        f"Boosting has a learning rate of {boosting.learning_rate:g}, and at least "
        f"{boosting.leaf_share:.0%} of the weight in a leaf. No setting is tuned within the run."
    )


def _ablations(
    boosting: BoostingSettings, kinds: list[str], modalities: tuple[str, ...]
) -> dict[str, Head]:
    """The paper's Table 1 and its plain CNNs, named `row / column`."""
    images = {modality: (modality,) for modality in modalities} | {"all": modalities}
    heads = {
        f"{' + '.join(subset)} / {name}": boosted_views(
            [f"{modality}.{kind}" for modality in chosen for kind in subset], boosting
        )
        for size in range(1, len(kinds) + 1)
        for subset in combinations(kinds, size)
        for name, chosen in images.items()
    }
    if "cnn" in kinds:
        heads |= {f"plain cnn / {one}": averaged_column(f"{one}.cnn_output") for one in modalities}
    return heads
