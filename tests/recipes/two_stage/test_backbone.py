import json

import huggingface_hub.constants
import huggingface_hub.errors
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from pca_jax.errors import InputError
from pca_jax.modalities import modality_of
from pca_jax.recipes.two_stage.backbone import load_backbone
from pca_jax.recipes.two_stage.backbone.extractor import to_grey
from pca_jax.recipes.two_stage.settings import BackboneSettings
from tests.backbones import write_tiny_resnet


@pytest.fixture
def folder(tmp_path):
    return write_tiny_resnet(tmp_path / "tiny")


def load(name, **settings):
    return load_backbone(BackboneSettings(name=str(name), **{"pixels": 32, **settings}))


def edit_tensors(folder, **changes):
    tensors = {**load_file(folder / "model.safetensors"), **changes}
    save_file({k: v for k, v in tensors.items() if v is not None}, folder / "model.safetensors")


def test_description_names_backbone_layer_and_pooling(folder):
    assert load(folder).description == f"{folder.name} (stage 2, mean pooling, 32 x 32 pixels)"


def test_digest_follows_the_weights_and_not_the_folder(folder, tmp_path):
    digest = load(folder).digest
    assert load(write_tiny_resnet(tmp_path / "other")).digest == digest
    edit_tensors(folder, **{"bn1.bias": np.ones(4, np.float32)})
    assert load(folder).digest != digest


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layer": 3}, "from 1 to 2"),
        ({"pooling": "class"}, "no class token"),
        ({"weights": "net_weight_0"}, "OverFeat's file"),
        ({"adc_window": (2.0, 1.0)}, "the lower first"),
    ],
)
def test_bad_settings_are_refused(folder, settings, message):
    with pytest.raises(InputError, match=message):
        load(folder, **settings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layer2.0.bn2.bias": None}, r"layer2\.0\.bn2\.bias"),
        ({"layer1.0.conv1.weight": None}, "do not hold the resnet6"),
        ({"layer2.0.downsample.0.weight": None}, "do not hold the resnet6"),
        ({"conv1.weight": np.ones((4, 1, 7, 7), np.float32)}, "do not hold the resnet6"),
        ({"bn1.bias": np.full(4, np.nan, np.float32)}, "not finite"),
    ],
)
def test_wrong_tensors_are_refused(folder, changes, message):
    edit_tensors(folder, **changes)
    with pytest.raises(InputError, match=message):
        load(folder)


@pytest.mark.parametrize("filename", ["config.json", "model.safetensors"])
def test_a_cut_or_missing_file_is_named(folder, filename):
    path = folder / filename
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{filename} is damaged"):
        load(folder)
    path.unlink()
    with pytest.raises(InputError, match=f"Cannot read .*{filename}"):
        load(folder)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architecture": "resnet50d"}, "is resnet50d"),
        ({"model_type": "vit"}, "is vit"),
        ({"model_type": "dinov2", "use_swiglu_ffn": True}, "use_swiglu_ffn"),
    ],
)
def test_other_architectures_are_refused(folder, config, message):
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        load(folder)


def test_a_mistyped_folder_is_not_taken_for_a_hub_name(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        load(tmp_path / "absent")


def test_without_a_network_the_error_says_how_to_give_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"timm/resnet18.* --backbone\.name=FOLDER"):
        load_backbone(BackboneSettings())


@pytest.mark.parametrize("kind", [RuntimeError, huggingface_hub.errors.XetDownloadError, OSError])
def test_a_download_that_breaks_off_gives_the_remedy(tmp_path, monkeypatch, kind):
    def break_off(*_):
        raise kind("connection lost")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", break_off)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=rf"{kind.__name__}.* --backbone\.name=FOLDER"):
        load_backbone(BackboneSettings())


def test_overfeat_never_runs_without_its_own_weights(tmp_path):
    path = tmp_path / "net_weight_0"
    with pytest.raises(InputError, match=r"needs --backbone\.weights"):
        load("overfeat_fast", pixels=512)
    with pytest.raises(InputError, match="Cannot read"):
        load("overfeat_fast", pixels=512, weights=str(path))
    with path.open("wb") as file:
        file.truncate(583_683_488)
    with pytest.raises(InputError, match=r"net_weight_0 has 583,683,488 .* of 578,625,952 bytes"):
        load("overfeat_accurate", pixels=512, weights=str(path))


@pytest.mark.parametrize(("name", "side"), [("overfeat_fast", 231), ("overfeat_accurate", 221)])
def test_overfeat_needs_its_published_input_size(name, side):
    with pytest.raises(InputError, match=f"needs at least {side}"):
        load(name, pixels=side - 1)


@pytest.mark.parametrize(
    ("modality", "values"),
    [
        ("adc", [-1, 0, 1, 2, 9]),
        ("ktrans", [0, 0.1, 1, 10, 99]),
        ("t2", [0, 1, 2, 3, 9]),
        ("dwi", [0, 1, 2, 3, 9]),
    ],
)
def test_windows(modality, values):
    settings = BackboneSettings(adc_window=(0, 2), ktrans_window=(0.1, 10), relative_window=(1, 3))
    grey = to_grey(np.array(values, np.float32), modality_of(modality), settings)
    np.testing.assert_allclose(grey, [0, 0, 0.5, 1, 1], atol=1e-6)
