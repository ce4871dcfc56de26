"""From settings to a backbone: one reader a family of networks."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import flax.linen as nn
import jax
import numpy as np
from flax.errors import FlaxError

from pca_jax.errors import InputError
from pca_jax.networks import dinov2, overfeat, resnet
from pca_jax.recipes.two_stage.backbone.checkpoint import Checkpoint
from pca_jax.recipes.two_stage.backbone.frozen import Backbone, embed
from pca_jax.recipes.two_stage.settings import BackboneSettings

_OVERFEAT_FILES = {"overfeat_fast": "net_weight_0", "overfeat_accurate": "net_weight_1"}
_PAPERS_OVERFEAT_LAYER = 21
_FIRST_CONVOLUTIONS: dict[type, str] = {resnet.ResNet: "stem", overfeat.OverFeat: "layer1"}
_POOLINGS = {
    "mean": "mean pooling",
    "max": "max pooling",
    "none": "no pooling",
    "class": "class token",
}
# A suffix such as the d of resnet50d marks other layers, sometimes with the same tensors.
_PLAIN_TIMM_RESNET = re.compile(r"resnet\d+|wide_resnet\d+_2")
_TRANSFORMERS_TO_TIMM = (
    (r"^resnet\.", ""),
    (r"^embedder\.embedder\.convolution", "conv1"),
    (r"^embedder\.embedder\.normalization", "bn1"),
    (r"^encoder\.stages\.(\d+)\.layers", lambda found: f"layer{int(found[1]) + 1}"),
    (r"layer\.(\d)\.convolution", lambda found: f"conv{int(found[1]) + 1}"),
    (r"layer\.(\d)\.normalization", lambda found: f"bn{int(found[1]) + 1}"),
    (r"shortcut\.convolution", "downsample.0"),
    (r"shortcut\.normalization", "downsample.1"),
)
# A study's trials share one copy, which is read anew once none of them is left.
_IN_USE: WeakValueDictionary[BackboneSettings, Backbone] = WeakValueDictionary()


def load_backbone(settings: BackboneSettings) -> Backbone:
    """Read and check the backbone, fetching it from the hub if need be."""
    backbone = _IN_USE.get(settings) or _read_backbone(settings)
    return _IN_USE.setdefault(settings, backbone)


def _read_backbone(settings: BackboneSettings) -> Backbone:
    if settings.name in _OVERFEAT_FILES:
        return _read_overfeat(settings)
    if settings.weights:
        raise InputError(
            "--backbone.weights is OverFeat's file: add --backbone.name=overfeat_fast or "
            "overfeat_accurate. Give any other network's folder as --backbone.name."
        )
    checkpoint = Checkpoint(settings.name)
    config = checkpoint.read_json("config.json")
    kind = str(config.get("model_type") or config.get("architecture"))
    if kind == "dinov2":
        read = _read_dinov2
    elif kind == "resnet" or _PLAIN_TIMM_RESNET.fullmatch(kind):
        read = _read_resnet
    else:
        raise InputError(
            f"The architecture of {settings.name} is {kind}. Choose a plain ResNet, such as "
            "timm/resnet50.a1_in1k, or a DINOv2, such as facebook/dinov2-small."
        )
    try:
        backbone = read(settings, checkpoint, config)
        embed.eval_shape(backbone, jax.ShapeDtypeStruct((backbone.pixels,) * 2, np.float32))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, FlaxError) as error:
        raise InputError(
            f"The files of {settings.name} do not hold the {kind} that its config.json names "
            f"({type(error).__name__}: {error}). Download them again."
        ) from error
    return backbone


def _read_resnet(
    settings: BackboneSettings, checkpoint: Checkpoint, config: Mapping[str, Any]
) -> Backbone:
    _require_options(
        settings,
        config,
        hidden_act="relu",
        downsample_in_first_stage=False,
        downsample_in_bottleneck=False,
        model_args={},
    )
    colours = _input_colours(checkpoint, config)
    tensors = {_timm_name(name): tensor for name, tensor in checkpoint.read_tensors().items()}
    stage = _choose_layer(settings, resnet.count_stages(tensors))
    network, params = resnet.resnet_from_tensors(tensors, stage)
    return _assemble(settings, network, params, colours, f"stage {stage}", checkpoint.digest)


def _read_dinov2(
    settings: BackboneSettings, checkpoint: Checkpoint, config: Mapping[str, Any]
) -> Backbone:
    _require_options(settings, config, hidden_act="gelu", use_swiglu_ffn=False, num_channels=3)
    colours = _input_colours(checkpoint, config)
    tensors = {name.removeprefix("dinov2."): x for name, x in checkpoint.read_tensors().items()}
    network = dinov2.Dinov2(
        width=config["hidden_size"],
        depth=_choose_layer(settings, config["num_hidden_layers"]),
        heads=config["num_attention_heads"],
        hidden_width=int(config["hidden_size"] * config["mlp_ratio"]),
        patch=config["patch_size"],
        epsilon=config["layer_norm_eps"],
        class_token_only=settings.pooling in ("auto", "class"),
    )
    pixels = max(round(settings.pixels / network.patch), 1) * network.patch
    pooling = "class" if network.class_token_only else settings.pooling
    params = dinov2.dinov2_params(tensors, network, pixels)
    layer = f"block {network.depth}"
    return _assemble(settings, network, params, colours, layer, checkpoint.digest, pixels, pooling)


def _read_overfeat(settings: BackboneSettings) -> Backbone:
    net = overfeat.NETS[settings.name.removeprefix("overfeat_")]
    layers = net[: _choose_layer(settings, len(net), _PAPERS_OVERFEAT_LAYER)]
    if settings.pixels < overfeat.smallest_side(layers):
        raise InputError(
            f"--backbone.pixels is {settings.pixels}, but layer {len(layers)} of {settings.name} "
            f"needs at least {overfeat.smallest_side(layers)}."
        )
    weights = _read_overfeat_file(settings, overfeat.count_weights(net))
    network, params = overfeat.overfeat_from_weights(weights, layers)
    colours = ([overfeat.INPUT_MEAN] * 3, [overfeat.INPUT_DEVIATION] * 3)
    digest = hashlib.sha256(weights.data).hexdigest()
    return _assemble(settings, network, params, colours, f"layer {len(layers)}", digest)


def _read_overfeat_file(settings: BackboneSettings, count: int) -> np.ndarray:
    wanted = f"OverFeat's {_OVERFEAT_FILES[settings.name]}, of {4 * count:,} bytes"
    if not settings.weights:
        raise InputError(f"{settings.name} needs --backbone.weights=FILE, the path of {wanted}.")
    path = Path(settings.weights).expanduser()
    try:
        # The file has no header, so its size is all that tells the two nets apart.
        if (size := path.stat().st_size) != 4 * count:
            raise InputError(f"{path} has {size:,} bytes, but {settings.name} needs {wanted}.")
        weights = np.memmap(path, "<f4", "r")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Give {wanted}.") from error
    if not np.isfinite(weights).all():
        raise InputError(f"{path} holds values that are not finite. Give {wanted}.")
    return weights


def _assemble(
    settings: BackboneSettings,
    network: nn.Module,
    params: dict[str, Any],
    colours: tuple[list[float], list[float]],
    layer: str,
    digest: str,
    pixels: int | None = None,
    pooling: str | None = None,
) -> Backbone:
    if pooling is None and settings.pooling == "class":
        raise InputError(f"{settings.name} has no class token. Use --backbone.pooling=mean.")
    pooling = pooling or settings.pooling.replace("auto", "mean")
    pixels = pixels or settings.pixels
    folder = Path(settings.name).expanduser()
    name = folder.absolute().name if folder.is_dir() else settings.name  # a path may name a person
    mean, deviation = np.array(colours, np.float32)
    mixing = np.stack([1 / deviation, -mean / deviation])
    if first := _FIRST_CONVOLUTIONS.get(type(network)):
        # Three colours that are all made from one grey need only two channels: grey and a constant.
        params[first]["kernel"] = mixing @ params[first]["kernel"]
        mixing = np.eye(2, dtype=np.float32)
    backbone = Backbone(
        network=network,
        params=params,
        colours=mixing,
        pixels=pixels,
        pooling=pooling,
        description=f"{name} ({layer}, {_POOLINGS[pooling]}, {pixels} x {pixels} pixels)",
        digest=digest,
    )
    return jax.device_put(backbone)


def _choose_layer(settings: BackboneSettings, count: int, default: int | None = None) -> int:
    if settings.layer > count:
        raise InputError(
            f"--backbone.layer is {settings.layer}, but must be from 1 to {count} "
            f"for {settings.name}."
        )
    return settings.layer or default or count


def _require_options(settings: BackboneSettings, config: Mapping[str, Any], **usual: Any) -> None:
    for option, value in usual.items():
        if config.get(option, value) != value:
            raise InputError(
                f"The config.json of {settings.name} sets {option} to {config[option]!r}, but "
                f"only {value!r} is supported. Choose another backbone."
            )


def _input_colours(
    checkpoint: Checkpoint, config: Mapping[str, Any]
) -> tuple[list[float], list[float]]:
    """The mean and deviation of each colour in training, from timm's or transformers' files."""
    if "model_type" not in config:
        return config["pretrained_cfg"]["mean"], config["pretrained_cfg"]["std"]
    preprocessor = checkpoint.read_json("preprocessor_config.json")
    if not preprocessor.get("do_normalize", True):
        return [0.0] * 3, [1.0] * 3
    return preprocessor["image_mean"], preprocessor["image_std"]


def _timm_name(name: str) -> str:
    for pattern, replacement in _TRANSFORMERS_TO_TIMM:
        name = re.sub(pattern, replacement, name)
    return name
