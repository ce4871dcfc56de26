"""Settings of the first paper's parts."""

from dataclasses import dataclass

from pca_jax.errors import InputError
from pca_jax.settings.fields import Group, setting

KINDS = ("cnn", "statistics", "texture")
MOST_VIEWS = 20_000


@dataclass(frozen=True, kw_only=True)
class ViewSettings(Group):
    shifts_mm: tuple[float, ...] = setting(
        (-6.0, -4.0, -2.0, 0.0, 2.0, 4.0, 6.0), "Shifts along each axis.", above=-30, below=30
    )
    cnn_sides_mm: tuple[float, ...] = setting(
        (18.0, 21.0, 24.0, 27.0, 30.0), "Side of the 2.5-D view at each scale.", above=0, below=100
    )
    cube_sides_mm: tuple[float, ...] = setting(
        (12.0, 14.0, 16.0, 18.0, 20.0),
        "Side of the statistics cube and the texture patch at each scale.",
        above=0,
        below=100,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.shifts_mm or not self.cnn_sides_mm:
            raise InputError("shifts_mm and cnn_sides_mm each need at least one value.")
        if len(self.cnn_sides_mm) != len(self.cube_sides_mm):
            raise InputError("cnn_sides_mm and cube_sides_mm need the same number of values.")
        if self.count > MOST_VIEWS:
            raise InputError(f"shifts_mm gives {self.count:,} views; the limit is {MOST_VIEWS:,}.")

    @property
    def count(self) -> int:
        return len(self.cnn_sides_mm) * len(self.shifts_mm) ** 3

    @property
    def reach_mm(self) -> float:
        """How far from a lesion's centre the views extend along an axis."""
        return max(map(abs, self.shifts_mm)) + max(self.cnn_sides_mm + self.cube_sides_mm) / 2


@dataclass(frozen=True, kw_only=True)
class CnnSettings(Group):
    steps: int = setting(400, "Fine-tuning steps.", at_least=1)
    batch_size: int = setting(
        64, "Views in each step, half from each class.", at_least=2, below=8193
    )
    conv_rate: float = setting(1e-4, "Learning rate of the convolutions.", at_least=0, traced=True)
    dense_rate: float = setting(1e-3, "Learning rate of the dense layers.", at_least=0, traced=True)
    dropout: float = setting(
        0.85, "Share of the dense layers' inputs dropped.", at_least=0, below=1, traced=True
    )
    weights: str = setting(
        "",
        "Weights from experiments.pretrain; blank for the shipped ones.",
        path=True,
        stored=False,
    )


@dataclass(frozen=True, kw_only=True)
class DictionarySettings(Group):
    atoms: int = setting(100, "Atoms in each class's dictionary.", at_least=1, below=1025)
    sparsity: int = setting(5, "Atoms that code one patch (T).", at_least=1, below=33)
    iterations: int = setting(100, "Alternations of coding and atom updates.", at_least=1)
    batch_size: int = setting(
        1024, "Patches drawn from each class in each iteration.", at_least=1, below=65537
    )
    lambda_start: float = setting(
        1e-6, "Eq. 1's lambda at the first iteration.", at_least=0, traced=True
    )
    lambda_end: float = setting(
        1e-4, "Eq. 1's lambda at the last iteration.", at_least=0, traced=True
    )
    beta_start: float = setting(1e-1, "Eq. 1's beta at the first iteration.", above=0, traced=True)
    beta_end: float = setting(1e-2, "Eq. 1's beta at the last iteration.", above=0, traced=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sparsity > self.atoms:
            raise InputError(f"sparsity is {self.sparsity}, but there are only {self.atoms} atoms.")


@dataclass(frozen=True, kw_only=True)
class BoostingSettings(Group):
    engine: str = setting(
        "histogram",
        "histogram: real AdaBoost on LightGBM's trees. sklearn: stock AdaBoostClassifier, slow.",
        choices=("histogram", "sklearn"),
    )
    trees: int = setting(200, "Boosting rounds.", at_least=1)
    depth: int = setting(5, "Greatest depth of a tree.", at_least=1, below=13)
    learning_rate: float = setting(0.1, "Shrinkage of each round; 1 for none.", above=0, below=2)
    leaf_share: float = setting(
        0.05,
        "Least share of the weight in a leaf, which keeps it from holding one lesion's views.",
        at_least=0,
        below=0.5,
    )
    training_views: int = setting(
        0,
        "Views of each training lesion that the trees learn from, to save time in a study; "
        "0 for all. Held-out lesions keep all of theirs.",
        at_least=0,
    )
