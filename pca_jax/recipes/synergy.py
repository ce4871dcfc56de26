"""The first paper: CNN, statistical and texture features of 1,715 views, into AdaBoost."""

from collections.abc import Sequence
from itertools import combinations

from pca_jax.errors import InputError
from pca_jax.features.cnn import cnn_features
from pca_jax.features.statistics import statistical_features
from pca_jax.features.texture import texture_features
from pca_jax.heads.view_average import averaged_column, boosted_views
from pca_jax.modalities import title_of
from pca_jax.settings import KINDS, Settings
from pca_jax.stages import Head, Recipe
from pca_jax.wording import listed


def synergy(settings: Settings) -> Recipe:
    modalities = settings.modalities
    views, kinds = settings.views, [kind for kind in KINDS if kind in settings.kinds]
    if not kinds:
        raise InputError(f"--kinds is blank. Give one or more of {', '.join(KINDS)}.")
    make = {
        "cnn": lambda modality: cnn_features(modality, views, settings.cnn),
        "statistics": lambda modality: statistical_features(modality, views),
        "texture": lambda modality: texture_features(modality, views, settings.dictionary),
    }
    head = _boost(settings, kinds, modalities)
    table = _ablations(settings, kinds, modalities) | {f"{' + '.join(kinds)} / all": head}
    return Recipe(
        description=(
            f"Features ({', '.join(kinds)}) of {listed(map(title_of, modalities))} at "
            f"{views.count:,} shifted and scaled views a lesion go into "
            f"{'real' if settings.boosting.engine == 'histogram' else 'discrete'} AdaBoost with "
            f"{settings.boosting.trees} trees of depth {settings.boosting.depth}, and the views' "
            "scores are averaged."
        ),
        initialisation=(
            "Each network's convolutions start from pretrained CIFAR-10 weights, and its dense "
            "layers at random."
            if "cnn" in kinds
            else "No pretrained weights are used."
        ),
        training=_describe_training(settings, kinds),
        extractors=[make[kind](modality) for modality in modalities for kind in kinds],
        head=head,
        comparisons=table if settings.evaluation.ablations else {},
        shifts_mm=views.shifts_mm,
        has_views=True,
    )


def _describe_training(settings: Settings, kinds: Sequence[str]) -> str:
    cnn, texture, boosting = settings.cnn, settings.dictionary, settings.boosting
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


def _boost(settings: Settings, kinds: Sequence[str], modalities: Sequence[str]) -> Head:
    groups = [f"{modality}.{kind}" for modality in modalities for kind in kinds]
    return boosted_views(groups, settings.boosting)


def _ablations(
    settings: Settings, kinds: list[str], modalities: tuple[str, ...]
) -> dict[str, Head]:
    """The paper's Table 1 and its plain CNNs, named `row / column`."""
    images = {modality: (modality,) for modality in modalities} | {"all": modalities}
    heads = {
        f"{' + '.join(subset)} / {name}": _boost(settings, subset, chosen)
        for size in range(1, len(kinds) + 1)
        for subset in combinations(kinds, size)
        for name, chosen in images.items()
    }
    if "cnn" in kinds:
        heads |= {f"plain cnn / {one}": averaged_column(f"{one}.cnn_output") for one in modalities}
    return heads
