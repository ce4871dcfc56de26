import pickle
import tarfile

import jax
import numpy as np
import pytest
from PIL import Image

from pca_jax import InputError
from pca_jax.cli.main import main
from pca_jax.data.cifar import read_cifar
from pca_jax.networks import pretraining
from pca_jax.recipes.synergy.pretrained import read_weights

LABELS = np.repeat(np.arange(10), 2)
PIXELS = np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype=np.uint8)
PLANES = PIXELS.transpose(0, 3, 1, 2).reshape(20, -1)


def image_folders(folder):
    for split in ("train", "test"):
        for row, label in enumerate(LABELS):
            (folder / split / f"class{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(PIXELS[row]).save(folder / split / f"class{label}" / f"{row:02}.png")
    return folder


def binary_batches(folder):
    for name in ("data_batch_1.bin", "test_batch.bin"):
        np.column_stack([LABELS.astype(np.uint8), PLANES]).tofile(folder / name)
    return folder


def python_archive(folder, data=PLANES):
    with tarfile.open(folder / "cifar.tar.gz", "w:gz") as archive:
        for name in ("data_batch_1", "test_batch"):
            (folder / name).write_bytes(pickle.dumps({"data": data, "labels": LABELS.tolist()}, 3))
            archive.add(folder / name, f"cifar-10-batches-py/{name}")
    return folder / "cifar.tar.gz"


@pytest.mark.parametrize("write", [image_folders, binary_batches, python_archive])
def test_every_form_of_cifar_gives_the_same_images(write, tmp_path):
    for images in read_cifar(write(tmp_path)):
        np.testing.assert_array_equal(images.pixels, PIXELS)
        np.testing.assert_array_equal(images.labels, LABELS)


def test_a_pickle_of_anything_but_arrays_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"builtins\.print"):
        read_cifar(python_archive(tmp_path, data=print))


def test_resumed_pretraining_gives_the_unbroken_weights(tmp_path, monkeypatch):
    command = ["pretrain", f"--data={binary_batches(tmp_path)}", "--epochs=3", "--batch_size=10"]
    assert main([*command, f"--workdir={tmp_path}/unbroken"]) == 0
    steps, step = [], pretraining._step

    def stop_once(*arguments):
        steps.append(1)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(pretraining, "_step", stop_once)
    assert [main([*command, f"--workdir={tmp_path}/resumed"]) for _ in range(2)] == [130, 0]
    assert len(steps) == 4 + 4
    weights = (
        read_weights(tmp_path / name / "cifar10.safetensors") for name in ("unbroken", "resumed")
    )
    jax.tree.map(np.testing.assert_array_equal, *weights)
