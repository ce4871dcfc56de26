"""A fitted recipe, and its folder: JSON for settings, Orbax for arrays, and no code."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.files import atomically, file_digest, files_in, user_cache, write_json
from pca_jax.recipes import BUILT_IN, build_recipe
from pca_jax.recipes.options import (
    all_values,
    declarations,
    of_model,
    override,
    paths_in,
    without_paths,
)
from pca_jax.settings import RecipeChoice, Settings
from pca_jax.settings.naming import as_text, flatten, is_path
from pca_jax.stages import Recipe, State, thresholds_of
from pca_jax.storage.arrays import load_arrays, save_arrays
from pca_jax.storage.fingerprints import fingerprints
from pca_jax.storage.migrations import model_of_format_1
from pca_jax.storage.provenance import changed_code

FORMAT = 2
MANIFEST, ARRAYS = "model.json", "arrays"
SHIPPED = {"prostatex": Path(__file__).with_name("shipped") / "prostatex"}
STORED_ARRAYS = ("extractors", "head", "ranges", "means")
STORED_RECORDS = ("typical", "weights", "training", "source", "code", "synthetic")
PACKAGES = ("pca-jax", "jax", "flax", "orbax-checkpoint", "numpy", "scikit-learn", "lightgbm")


@dataclass(frozen=True, kw_only=True, repr=False)
class Model:
    """A fitted recipe, from `fit` or `load`.

    Args:
        settings: Those of its training, with the modalities and covariates spelled out.
        extractors: The states of the extractors that learned something, by name.
        head: The state of the head.
        columns: The names of the features that the head reads.
        ranges: The least and the greatest value of each feature among the training lesions.
        means: The mean of each feature over the training lesions.
        typical: The training lesions' level in each map whose scale matters to the model.
        weights: Digests of the pretrained networks that it was trained on.
        scans: Fingerprints of every scan that any part of it learned from.
        synthetic: Whether it learned from the phantom.
        training: The numbers of training `lesions`, `significant` lesions and `patients`.
        source: A digest of the file of a user's own recipe.
        code: Digests of what each stage of that recipe computes.
    """

    settings: Settings
    extractors: dict[str, State]
    head: State
    columns: tuple[str, ...]
    ranges: np.ndarray
    means: np.ndarray
    typical: Mapping[str, float]
    weights: Mapping[str, str]
    scans: frozenset[str]
    synthetic: bool
    training: Mapping[str, Any] = field(default_factory=dict)
    source: str = ""
    code: Mapping[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        images = ", ".join(self.settings.modalities) or "no images"
        return f"Model({as_text(self.settings.recipe)} on {images}; {len(self.columns)} features)"

    def recipe(self) -> Recipe:
        recipe = build_recipe(of_model(self.settings))
        for one in recipe.extractors:
            if one.weights != self.weights.get(one.name, ""):
                declared = declarations([self.settings.recipe])
                flags = " or ".join(f"--{k}" for k, own, _ in declared if own.path and own.stored)
                raise InputError(
                    f"The weights behind {one.name} are not those that this model was trained on. "
                    f"Give the right ones{f' with {flags}' if flags else ''}."
                )
        if stage := changed_code(self.code, self.settings, "scoring"):
            raise InputError(
                f"The code of {stage} in {as_text(self.settings.recipe)}, or a number that it "
                "uses, is not what this model was trained with, so its scores would be wrong. "
                "Give the recipe as it was then, or train again."
            )
        return recipe

    def has_seen(self, cohort: Cohort) -> np.ndarray:
        """For each lesion, whether the model learned from its patient."""
        seen = [one.patient for one in cohort.lesions if self.scans & fingerprints(one)]
        return np.isin(cohort.patients, seen)


def package_versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def save(model: Model, folder: str | Path) -> None:
    """Write a model, and read it back to be sure of it.

    Args:
        model: What `fit` or `update` gave.
        folder: Where to write it. An earlier model there is replaced, and other files are kept.
    """
    folder = Path(folder).expanduser()
    settings = of_model(model.settings)
    shared = all_values(without_paths(settings))
    with nullcontext(folder) if _holds_other_files(folder) else atomically(folder) as draft:
        save_arrays(draft / ARRAYS, {name: getattr(model, name) for name in STORED_ARRAYS})
        files = files_in(draft / ARRAYS)
        record = {
            "format": FORMAT,
            "packages": package_versions(),
            "settings": {k: v for k, v in shared.items() if not k.startswith("cohort.")}
            | {"recipe": as_text(settings.recipe)},
            "columns": model.columns,
            "thresholds": thresholds_of(model.head),  # for people to read
            **{name: getattr(model, name) for name in STORED_RECORDS},
            "scans": sorted(model.scans),
            "files": {one.relative_to(draft).as_posix(): file_digest(one) for one in files},
        }
        write_json(draft / MANIFEST, record | {"checksum": _checksum(record)})
        record = _read_manifest(draft)
    if paths := paths_in(settings):
        with suppress(OSError):
            write_json(_note_of_paths(record), paths)


def load(
    folder: str | Path, recipe: RecipeChoice | None = None, paths: Mapping[str, str] = {}
) -> Model:
    """Read a model. No code that the folder holds or names is run.

    Args:
        folder: The folder that `save` wrote, or the run folder that holds it. The word
            `prostatex` stands for the model that comes with the package.
        recipe: The recipe that it was trained with, if that is your own.
        paths: Where its pretrained weights are, if they have moved, such as
            `{"backbone.name": "weights/resnet18"}`.
    """
    folder = (
        SHIPPED[folder]
        if isinstance(folder, str) and folder in SHIPPED
        else Path(folder).expanduser()
    )
    if (folder / "model" / MANIFEST).exists() and not (folder / MANIFEST).exists():
        folder = folder / "model"
    record = _read_manifest(folder)
    arrays = load_arrays(folder / ARRAYS)
    if record["format"] == 1:
        model_of_format_1(record, arrays)
    return Model(
        settings=_settings(folder, record, recipe, paths),
        **{name: arrays[name] for name in STORED_ARRAYS},
        **{name: record[name] for name in STORED_RECORDS if name in record},
        columns=tuple(record["columns"]),
        scans=frozenset(record["scans"]),
    )


def _settings(
    folder: Path, record: dict[str, Any], given: RecipeChoice | None, paths: Mapping[str, str]
) -> Settings:
    recipe = record["settings"]["recipe"]
    if recipe not in BUILT_IN:
        if given is None or given in BUILT_IN:
            raise InputError(
                f"The model {folder} was trained with the recipe {recipe!r}, which is not part of "
                "pca_jax. A model holds no code, so give the recipe again, with --recipe or in "
                "Python with load(folder, recipe)."
            )
        recipe = given
    defaults = {name: default for name, _, default in declarations([*BUILT_IN, recipe])}
    if unknown := record["settings"].keys() - defaults.keys() - flatten(Settings()).keys():
        remedy = (
            "Upgrade pca-jax" if recipe in BUILT_IN else "Give the recipe that it was made with"
        )
        raise InputError(f"The model {folder} has the unknown setting {min(unknown)}. {remedy}.")
    noted = {  # a path that was the recipe's default is found there again
        name: default
        for name, default in defaults.items()
        if is_path(default) and Path(default).name == record["settings"].get(name)
    }
    with suppress(OSError, ValueError):
        noted |= json.loads(_note_of_paths(record).read_bytes())
    noted = {name: path for name, path in noted.items() if Path(path).exists()}
    chosen = {"recipe": recipe, "evaluation.compare": ()}
    return of_model(override(Settings(), record["settings"] | noted | dict(paths) | chosen))


def _note_of_paths(record: dict[str, Any]) -> Path:
    """Where this user's own note says which files a model uses, since the model must not."""
    return user_cache() / "paths" / f"{_checksum(record)}.json"


def _holds_other_files(folder: Path) -> bool:
    """Whether the folder holds more than a model. It is refused if a model would replace them."""
    try:
        own = {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        own = set()
    others = {one.relative_to(folder).as_posix() for one in files_in(folder)} - own
    if any(name.split("/")[0] in (".", MANIFEST, ARRAYS) for name in others):
        raise InputError(f"{folder} holds files that are no part of a model. Give a new folder.")
    return bool(others)


def _read_manifest(folder: Path) -> dict[str, Any]:
    """Check every file first, as Orbax meets damage with obscure errors or not at all."""

    def damaged(name: str) -> InputError:
        return InputError(
            f"The model {folder} is damaged or incomplete: {name} is missing or has changed. "
            "Copy the whole folder again."
        )

    if not (folder / MANIFEST).exists():
        raise InputError(f"{folder} is not a model: it has no {MANIFEST}. Give what train wrote.")
    try:
        record = json.loads((folder / MANIFEST).read_bytes())
        newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise damaged(MANIFEST) from None
    if newer:
        raise InputError(
            f"The model {folder} has the newer format {record['format']}. Upgrade pca-jax."
        )
    if record.pop("checksum", "") != _checksum(record):
        raise damaged(MANIFEST)
    for name, expected in record["files"].items():
        if not (folder / name).is_file() or file_digest(folder / name) != expected:
            raise damaged(name)
    return record


def _checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
