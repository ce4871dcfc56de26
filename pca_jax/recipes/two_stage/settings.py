"""Settings of the second paper's parts."""

from dataclasses import dataclass

from pca_jax.errors import InputError
from pca_jax.settings.fields import Group, setting

USE_SIZES = setting(
    True,
    "Cut each square to its lesion's size, and take the size as a feature. This is turned off "
    "unless every lesion has a size.",
)


@dataclass(frozen=True, kw_only=True)
class BackboneSettings(Group):
    name: str = setting(
        "timm/resnet18.a1_in1k",
        "A ResNet or DINOv2 on the Hugging Face hub or in a folder, "
        "or overfeat_fast or overfeat_accurate.",
        path=True,
    )
    weights: str = setting(
        "", "OverFeat's weight file: net_weight_0 (fast) or net_weight_1.", path=True
    )
    layer: int = setting(
        0,
        "ResNet's stage, DINOv2's block or OverFeat's layer, from 1. "
        "0: the last, or OverFeat's 21.",
        at_least=0,
    )
    pooling: str = setting(
        "auto",
        "mean or max: over the layer's map. none: the whole map. class: DINOv2's class token. "
        "auto: class for DINOv2, else mean.",
        choices=("auto", "mean", "max", "none", "class"),
    )
    pixels: int = setting(512, "Side that a square is rescaled to.", at_least=32, below=2049)
    square_mm: float = setting(
        16.0, "Side of every square when sizes are not used.", at_least=1, below=100
    )
    adc_window: tuple[float, ...] = setting(
        (0.0, 2.5), "ADC shown as black and as white, in 1e-3 mm²/s."
    )
    ktrans_window: tuple[float, ...] = setting(
        (0.05, 50.0),
        "Ktrans shown as black and as white on a log scale, in medians around the lesion. With "
        "--relative_ktrans=false, it is in 1/min.",
        above=0,
    )
    relative_window: tuple[float, ...] = setting(
        (0.0, 3.5), "Black and white for T2 and other images, in medians around the lesion."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("adc_window", "ktrans_window", "relative_window"):
            window = getattr(self, name)
            if len(window) != 2 or window[0] >= window[1]:
                raise InputError(f"{name} is {window}, but must be two values, the lower first.")


@dataclass(frozen=True, kw_only=True)
class SvmSettings(Group):
    linear_c: tuple[float, ...] = setting(
        (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0),
        "Candidates for the C of a linear SVM, on features of total variance 1.",
        above=0,
    )
    rbf_c: tuple[float, ...] = setting(
        (0.1, 0.3, 1.0, 3.0, 10.0), "Candidates for the C of an RBF SVM.", above=0
    )
    rbf_gamma: tuple[float, ...] = setting(
        (0.1, 0.3, 1.0),
        "Candidates for the gamma of an RBF SVM, on inputs of total variance 1.",
        above=0,
    )
    leave_one_out_patients: int = setting(
        200, "A linear SVM's search leaves out one patient at a time up to this many.", at_least=0
    )
    search_folds: int = setting(5, "Folds of patients in every other search.", at_least=2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.linear_c and self.rbf_c and self.rbf_gamma):
            raise InputError("linear_c, rbf_c and rbf_gamma each need at least one value.")
