"""Finding and reading a checkpoint's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from pca_jax.errors import InputError

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FOLDER_REMEDY = (
    "give --backbone.name=FOLDER, a folder with the model's config.json and model.safetensors "
    "(and preprocessor_config.json, if it has one)"
)


@dataclass
class Checkpoint:
    """Reads files by name, and keeps a digest of all that it has read."""

    name: str
    _hash: Any = field(default_factory=hashlib.sha256, init=False)

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def read_json(self, filename: str) -> dict[str, Any]:
        try:
            content = json.loads(self._read(filename))
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise self._damaged(filename, error) from error
        if not isinstance(content, dict):
            raise self._damaged(filename, "not a JSON object")
        return content

    def read_tensors(self) -> dict[str, np.ndarray]:
        filename = "model.safetensors"
        self._read(filename)
        try:
            tensors = safetensors.numpy.load_file(self._find(filename))
        except safetensors.SafetensorError as error:
            raise self._damaged(filename, error) from error
        tensors = {key: value.astype(np.float32, copy=False) for key, value in tensors.items()}
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise self._damaged(filename, "some weights are not finite")
        return tensors

    def _read(self, filename: str) -> bytes:
        path = self._find(filename)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {path} ({error.strerror}): {_FOLDER_REMEDY}.") from error
        self._hash.update(content)
        return content

    def _find(self, filename: str) -> Path:
        folder = Path(self.name).expanduser()
        if self.name and folder.is_dir():
            return folder / filename
        if not _HUB_NAME.fullmatch(self.name):
            raise InputError(
                f"The backbone {self.name!r} is not a folder, a hub name such as "
                "timm/resnet18.a1_in1k, overfeat_fast or overfeat_accurate. Check --backbone.name."
            )
        return _from_hub(self.name, filename)

    def _damaged(self, filename: str, reason: object) -> InputError:
        return InputError(f"{self._find(filename)} is damaged ({reason}). Download it again.")


def _from_hub(name: str, filename: str) -> Path:
    # Slow to import, and not needed for a folder.
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        # The cache comes first: that needs no network, and weights never change under a model.
        cached = try_to_load_from_cache(name, filename)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, filename))
    except Exception as error:  # the hub's client and its downloaders share no narrower class
        raise InputError(
            f"Cannot get {filename} of {name} from the Hugging Face hub ({type(error).__name__}), "
            "and there is no folder of that name. Check the name, the network and the free space "
            "on the disk, or "
            f"{_FOLDER_REMEDY}. `hf download {name} --local-dir FOLDER` makes one on a machine "
            "with a network."
        ) from error
