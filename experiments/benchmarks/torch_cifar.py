"""The CIFAR-net in PyTorch, for any device."""

import numpy as np
import torch
from torch import nn

from pca_jax.networks.training import Params
from pca_jax.recipes.synergy.settings import CnnSettings

TORCH_BATCH = 128


def torch_net(params: Params) -> nn.Sequential:
    """The CIFAR-net with the given Flax parameters, channels last."""

    def layer(name: str) -> nn.Module:
        kernel, bias = (torch.tensor(np.array(params[name][part])) for part in ("kernel", "bias"))
        if kernel.ndim == 4:
            module: nn.Module = nn.Conv2d(kernel.shape[2], kernel.shape[3], 5, padding=2)
            module.load_state_dict({"weight": kernel.permute(3, 2, 0, 1), "bias": bias})
            return module
        if name == "dense1":  # Flax flattens channels last
            kernel = kernel.reshape(9, 64, -1).swapaxes(0, 1).reshape(kernel.shape)
        module = nn.Linear(kernel.shape[0], kernel.shape[1])
        module.load_state_dict({"weight": kernel.T, "bias": bias})
        return module

    relu, pool = nn.ReLU(inplace=True), nn.AvgPool2d(3, 2, ceil_mode=True)
    trunk = nn.Sequential(
        *(layer("conv1"), nn.MaxPool2d(3, 2, ceil_mode=True), relu),
        *(layer("conv2"), relu, pool, layer("conv3"), relu, pool, nn.Flatten()),
    )
    hidden = nn.Sequential(nn.Dropout(CnnSettings.dropout), layer("dense1"), relu, layer("dense2"))
    return nn.Sequential(trunk, hidden, layer("dense3")).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def torch_features(net: nn.Sequential, views: np.ndarray) -> np.ndarray:
    batches, hidden = torch.from_numpy(views).permute(0, 3, 1, 2).split(TORCH_BATCH), net.eval()[:2]
    with torch.inference_mode():
        return torch.cat([hidden(batch) for batch in batches]).numpy()


def torch_fine_tune(net: nn.Sequential, pool: np.ndarray | torch.Tensor, steps: int) -> list[float]:
    """Train on `pool` [class, slot, row, column, channel], and return each step's loss."""
    groups = [
        {"params": net[0].parameters(), "lr": CnnSettings.conv_rate},
        {"params": net[1:].parameters(), "lr": CnnSettings.dense_rate},
    ]
    optimiser, examples, losses = torch.optim.Adam(groups, fused=True), torch.as_tensor(pool), []
    labels = torch.arange(2, device=examples.device).repeat_interleave(CnnSettings.batch_size // 2)
    net.train()
    for _ in range(steps):
        batch = examples[labels, torch.randint_like(labels, pool.shape[1])].permute(0, 3, 1, 2)
        optimiser.zero_grad()
        (loss := nn.functional.cross_entropy(net(batch), labels)).backward()
        optimiser.step()
        losses.append(loss.detach())
    return torch.stack(losses).tolist()
