"""The second paper: deep features and six statistics into two stages of SVMs."""

from pca_jax.features.backbone import deep_features, load_backbone
from pca_jax.features.region import region_statistics
from pca_jax.heads.two_stage import deep_head, statistics_head, two_stage_head
from pca_jax.modalities import title_of
from pca_jax.settings import Settings
from pca_jax.stages import Recipe


def two_stage(settings: Settings) -> Recipe:
    """score = RBF SVM(a linear SVM's decision on each modality's deep features, statistics)."""
    backbone = load_backbone(settings.backbone)
    modalities, square_mm = settings.modalities, settings.backbone.square_mm
    sized = "t2" if "t2" in modalities else modalities[0]
    return Recipe(
        description=(
            f"Deep features from {backbone.description} go into a linear SVM for each modality, "
            "and their decision values with the region's statistics into an RBF SVM."
        ),
        initialisation="The backbone is pretrained, and stays frozen.",
        training=(
            "The linear SVMs are fitted to half of the training patients and the RBF SVM to the "
            "other half. Each takes the settings with the least class-balanced hinge loss in a "
            "cross-validation over the patients of its half."
        ),
        extractors=[
            *(region_statistics(one, square_mm, with_size=one == sized) for one in modalities),
            *(deep_features(one, backbone, settings.backbone) for one in modalities),
        ],
        head=two_stage_head(settings.svm, modalities),
        comparisons={
            "Statistics alone": statistics_head(settings.svm, modalities),
            **{
                f"{title_of(one)} deep features alone": deep_head(settings.svm, one)
                for one in modalities
            },
        },
        shifts_mm=(-3.0, 0.0, 3.0),  # few, as each passes through the backbone
    )
