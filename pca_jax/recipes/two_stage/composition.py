"""The parts of `two_stage`, put together."""

from pca_jax.data.cohort import Cohort, Needs
from pca_jax.recipes.two_stage.backbone import deep_features, load_backbone
from pca_jax.recipes.two_stage.head import deep_head, statistics_head, two_stage_head
from pca_jax.recipes.two_stage.regions import region_statistics
from pca_jax.recipes.two_stage.settings import BackboneSettings, SvmSettings
from pca_jax.settings import Settings
from pca_jax.stages import Recipe


def compose(
    settings: Settings,
    relative_ktrans: bool,
    network: BackboneSettings,
    svm: SvmSettings,
    use_sizes: bool,
) -> Recipe:
    """score = RBF SVM(a linear SVM's decision on each modality's deep features, statistics)."""
    backbone = load_backbone(network)
    modalities = list(map(settings.modality, settings.modalities))
    if use_sizes:
        side_mm, sized = None, max(modalities, key=lambda one: one.is_reference, default=None)
        squares = "The region is a square as wide as the lesion, and its size is a statistic too."
    else:
        side_mm, sized = network.square_mm, None
        squares = (
            f"The region is a square of {side_mm:g} mm for every lesion. Sizes are not used, as "
            "that needs a size for every lesion and --use_sizes."
        )
    return Recipe(
        description=(
            f"Deep features from {backbone.description} go into a linear SVM for each modality, "
            f"and their decision values with the region's statistics into an RBF SVM. {squares}"
        ),
        initialisation="The backbone is pretrained, and stays frozen.",
        training=(
            "The linear SVMs are fitted to half of the training patients and the RBF SVM to the "
            "other half. Each takes the settings with the least class-balanced hinge loss in a "
            "cross-validation over the patients of its half."
        ),
        extractors=[
            *(region_statistics(one, side_mm, with_size=one == sized) for one in modalities),
            *(deep_features(one, backbone, network, side_mm) for one in modalities),
        ],
        head=two_stage_head(svm, modalities),
        comparisons={
            "Statistics alone": statistics_head(svm, modalities),
            **{f"{one.title} deep features alone": deep_head(svm, one.name) for one in modalities},
        },
        reach_mm=max(Needs().reach_mm, network.square_mm / 2),
        is_scale_free=relative_ktrans,
        shifts_mm=(-3.0, 0.0, 3.0),  # few, as each passes through the backbone
        adjust=_adjust_to,
    )


def _adjust_to(cohort: Cohort) -> dict[str, bool]:
    return {} if all(lesion.size_mm for lesion in cohort.lesions) else {"use_sizes": False}
