"""The file of CIFAR-10 weights that fine-tuning starts from."""

from pathlib import Path

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from pca_jax.errors import InputError
from pca_jax.files import atomically
from pca_jax.networks.cifar_net import CHANNELS, CONVOLUTIONS
from pca_jax.networks.training import Params

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "cifar10.safetensors"


def write_weights(path: Path, params: Params) -> None:
    with atomically(path) as draft:
        draft.write_bytes(save(flatten_dict(jax.tree.map(np.asarray, params), sep=".")))


def read_weights(path: Path) -> Params:
    try:
        params = unflatten_dict(load_file(path), sep=".")
        for name, inputs, outputs in zip(CONVOLUTIONS, CHANNELS, CHANNELS[1:], strict=False):
            if params[name]["kernel"].shape != (5, 5, inputs, outputs):
                raise KeyError(name)
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(
            f"{path} does not hold CIFAR-net weights ({error}). Give --cnn.weights the file that "
            "experiments.pretrain wrote, or leave it out for the shipped weights."
        ) from None
    return params
