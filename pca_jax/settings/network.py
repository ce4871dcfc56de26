"""Settings for training a user's own network."""

from dataclasses import dataclass

from pca_jax.settings.fields import Group, setting


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Group):
    """What `network_features` shows a network, and how it trains it.

    Args:
        side_mm: The side of a patch.
        pixels: The number of pixels along that side.
        shifts_mm: The moves of a patch's centre. Each combination over the three axes is a view.
        steps: The number of training steps.
        batch_size: The number of views in a step, half from each class.
        rate: The learning rate that the optimiser is made with.
    """

    side_mm: float = setting(24.0, "Side of a patch.", above=0, below=100)
    pixels: int = setting(12, "Pixels along a patch's side.", at_least=2, below=257)
    shifts_mm: tuple[float, ...] = setting(
        (-2.0, 0.0, 2.0), "Shifts of a patch along each axis.", above=-30, below=30
    )
    steps: int = setting(200, "Training steps.", at_least=1)
    batch_size: int = setting(32, "Views in a step, half from each class.", at_least=2, below=8193)
    rate: float = setting(1e-3, "Learning rate.", at_least=0, traced=True)
