"""Backbones against PyTorch, from the files to the features."""

import json

import numpy as np
import pytest

from pca_jax.recipes.two_stage.backbone import load_backbone
from pca_jax.recipes.two_stage.backbone.frozen import embed
from pca_jax.recipes.two_stage.settings import BackboneSettings

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def peers():
    pytest.importorskip("transformers")
    from experiments.benchmarks import backbone_peers

    return backbone_peers


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def features_of_noise(**settings):
    backbone = load_backbone(BackboneSettings(**settings))
    grey = np.random.default_rng(0).random((backbone.pixels,) * 2, np.float32)
    return grey[None], np.asarray(embed(backbone, grey))


def assert_agrees(found, expected):
    expected = expected.numpy().ravel()
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() < 1e-4 * np.abs(expected).max()


def on_the_hub(name):
    import huggingface_hub as hub

    try:
        if not hub.try_to_load_from_cache(name, "model.safetensors"):
            hub.hf_hub_download(name, "model.safetensors")
    except (OSError, hub.errors.HTTPError):
        pytest.skip(f"{name} cannot be downloaded")
    return name


@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def test_real_resnet(peers, name):
    grey, found = features_of_noise(name=on_the_hub(name), pooling="none", pixels=150)
    expected = peers.torch_model(name)(peers.torch_input(grey)).last_hidden_state
    assert_agrees(found, expected.permute(0, 2, 3, 1))


def test_real_dinov2(peers):
    name = on_the_hub("facebook/dinov2-small")
    grey, found = features_of_noise(name=name, pixels=150)
    assert grey.shape == (1, 154, 154)
    assert_agrees(found, peers.torch_model(name)(peers.torch_input(grey)).pooler_output)


def save_with_random_weights(model, folder, mean, deviation):
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5) if "running_var" in name else tensor.normal_(0, 0.5)
    model.eval().save_pretrained(folder)
    colours = {"image_mean": [mean] * 3, "image_std": [deviation] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(colours))
    return str(folder)


def test_earlier_stage_of_a_resnet_saved_by_transformers(peers, tmp_path):
    config = peers.transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[8, 16, 16], depths=[1, 2, 1]
    )
    model = peers.transformers.ResNetForImageClassification(config)
    name = save_with_random_weights(model, tmp_path, 0.3, 0.2)
    grey, found = features_of_noise(name=name, layer=2, pooling="max", pixels=45)
    image = (torch.from_numpy(grey).expand(1, 3, -1, -1) - 0.3) / 0.2
    assert_agrees(found, model(image, output_hidden_states=True).hidden_states[2].amax((2, 3)))


def test_earlier_block_of_a_dinov2_saved_by_transformers_in_bfloat16(peers, tmp_path):
    config = peers.transformers.Dinov2Config(
        hidden_size=8, num_hidden_layers=3, num_attention_heads=2, image_size=42, qkv_bias=False
    )
    model = peers.transformers.Dinov2Model(config).bfloat16()
    name = save_with_random_weights(model, tmp_path, 0.3, 0.2)
    grey, found = features_of_noise(name=name, layer=2, pooling="none", pixels=75)
    image = (torch.from_numpy(grey).expand(1, 3, -1, -1) - 0.3) / 0.2
    tokens = model.float()(image, output_hidden_states=True).hidden_states[2]
    assert_agrees(found, model.layernorm(tokens)[:, 1:])


def torch_overfeat(net):
    """Tables 1 and 3 of Sermanet et al., with one module for each of the tool's layers."""
    nn = torch.nn

    def conv(inputs, outputs, size, stride=1):
        pad = [nn.ZeroPad2d(1)] if size == 3 else []
        return [*pad, nn.Conv2d(inputs, outputs, size, stride, device="meta"), nn.ReLU()]

    if net == "fast":
        layers = [*conv(3, 96, 11, 4), nn.MaxPool2d(2), *conv(96, 256, 5), nn.MaxPool2d(2)]
        layers += [*conv(256, 512, 3), *conv(512, 1024, 3), *conv(1024, 1024, 3), nn.MaxPool2d(2)]
        layers += [*conv(1024, 3072, 6), *conv(3072, 4096, 1)]
    else:
        layers = [*conv(3, 96, 7, 2), nn.MaxPool2d(3), *conv(96, 256, 7), nn.MaxPool2d(2)]
        layers += [*conv(256, 512, 3), *conv(512, 512, 3), *conv(512, 1024, 3)]
        layers += [*conv(1024, 1024, 3), nn.MaxPool2d(3), *conv(1024, 4096, 5)]
        layers += conv(4096, 4096, 1)
    return nn.Sequential(*layers, conv(4096, 1000, 1)[0]).to_empty(device="cpu")


@pytest.mark.parametrize(
    ("net", "size", "layer"), [("fast", 583_683_488, 0), ("accurate", 578_625_952, 24)]
)
def test_overfeat_on_a_generated_file_in_the_original_format(tmp_path, net, size, layer):
    model, path = torch_overfeat(net), tmp_path / "net_weight"
    # Repeating a prime number of draws is quick, and lines up with no axis.
    draws = np.random.default_rng(0).standard_normal(1_000_003, np.float32)
    with path.open("wb") as file:
        for tensor in model.parameters():
            scale = np.float32(np.sqrt(2 / tensor[0].numel()) if tensor.ndim > 1 else 0.1)
            tensor.data = torch.from_numpy(np.resize(draws * scale, tensor.shape))
            tensor.numpy().astype("<f4", copy=False).tofile(file)
    try:
        assert path.stat().st_size == size
        grey, found = features_of_noise(
            name=f"overfeat_{net}", weights=str(path), layer=layer, pooling="none", pixels=263
        )
    finally:
        path.unlink()
    image = (torch.from_numpy(grey).expand(1, 3, -1, -1) * 255 - 118.380948) / 61.896913
    expected = model[: layer or 21](image)
    assert expected.shape == (1, 1000, 2, 2)
    assert_agrees(found, expected.permute(0, 2, 3, 1))
