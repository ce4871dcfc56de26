"""Settings of the default recipe."""

from dataclasses import dataclass

from pca_jax.settings.fields import Group, setting


@dataclass(frozen=True, kw_only=True)
class PoolingSettings(Group):
    window_mm: float = setting(
        2.0, "The SD of the Gaussian window in which an image is averaged.", at_least=0.5, below=5
    )
    reach_mm: float = setting(
        2.0, "How far from its mark a lesion is expected to lie, as an SD.", at_least=0.5, below=8
    )
    sharpness: float = setting(
        2.0, "How strongly suspicious windows are preferred. 0 averages them.", at_least=0, below=20
    )
    learn: bool = setting(True, "Adjust the reach and the sharpness to the training lesions.")
