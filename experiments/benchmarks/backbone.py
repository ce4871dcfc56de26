"""Deep features of 512 x 512 images, beside PyTorch."""

import warnings
from typing import Any

import numpy as np
import torch

from experiments.benchmarks.backbone_peers import torch_input, torch_model
from experiments.benchmarks.machine import count_operations, share_of_peak
from experiments.benchmarks.peers import time_torch
from experiments.benchmarks.timing import Context, Row, compare, require, time_best
from pca_jax.parallel import core_count, map_streams
from pca_jax.recipes.two_stage.backbone import load_backbone
from pca_jax.recipes.two_stage.backbone.frozen import embed
from pca_jax.recipes.two_stage.settings import BackboneSettings

IMAGES_PER_CORE = {
    "timm/resnet18.a1_in1k": 6,
    "timm/resnet50.a1_in1k": 2,
    "facebook/dinov2-small": 1,
}


class Pooled(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.model(images).pooler_output.flatten(1)


def run(context: Context) -> list[Row]:
    return [
        _time(name, count * core_count(), context.size(512, 64))
        for name, count in IMAGES_PER_CORE.items()
    ]


def _time(name: str, count: int, pixels: int) -> Row:
    backbone = load_backbone(BackboneSettings(name=name, pixels=pixels))
    greys = np.random.default_rng(0).random((count, backbone.pixels, backbone.pixels), np.float32)
    ours = time_best(
        lambda: np.stack(map_streams(lambda x: np.asarray(embed(backbone, x)), list(greys), name))
    )

    images = torch_input(greys)
    model = Pooled(torch_model(name).to(memory_format=torch.channels_last)).eval()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        # Freezing folds the batch norms. At this size, batches are no faster than single images.
        frozen = torch.jit.freeze(torch.jit.trace(model, images[:1], check_trace=False))
    theirs = time_torch(torch.no_grad()(lambda x: frozen(x).numpy()[0]), images.split(1))

    error = np.abs(ours.result - theirs.result).max() / np.abs(theirs.result).max()
    agreement = require(error < 1e-4, f"features within {error:.0e} relative")
    share = share_of_peak(count * count_operations(embed, backbone, greys[0]), ours.seconds)
    stage = f"{name}, {count} images"
    return compare(stage, "PyTorch", 2, ours, theirs, f"{agreement}; {share}")
