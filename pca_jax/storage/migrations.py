"""Opening what was stored in format 1: models, the flags that runs wrote, and run folders."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pca_jax.files import files_in
from pca_jax.modalities import KNOWN, modality_of

RENAMED = {"default": "squares"}
ABSOLUTE_KTRANS = {"relative_ktrans": False}
FLAG_HEADINGS = ("# To repeat this run: pca-jax ", "# The best trial. On the study's own lesions")
FIGURES = (
    "roc|roc_parts|precision_recall|calibration|decision_curve|biopsies|misses|dictionaries"
    "|learning|penalty|settings"
)
TABLES = (
    "models|groups|operating_points|parts|fold_means|features_by_modality|claim|misses|cohort"
    "|excluded|folds|other_predictions|selection|trials"
)
CHECKPOINT = r"(_\w*METADATA|commit_success\.txt|(ocdbt\.process_0/)?(manifest\.ocdbt|d/\w{32}))"
WRITTEN = re.compile(
    rf"figures/({FIGURES})\.(svg|png)|tables/({TABLES})\.csv|checkpoint/{CHECKPOINT}"
    rf"|(model|folds/\d+)/(model\.json|arrays/{CHECKPOINT})"
)


def model_of_format_1(record: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Bring a model's record and arrays up to date, in place. Its scores stay as they were."""
    settings = record["settings"]
    settings["recipe"] = RENAMED.get(settings["recipe"], settings["recipe"])
    settings |= ABSOLUTE_KTRANS | {"unrelated_images": _unrelated(settings["modalities"])}
    if settings["recipe"] == "two_stage":
        settings["use_sizes"] = any(column.endswith(".size_mm") for column in record["columns"])
    record |= {"training": {}, "source": ""}
    points = arrays["head"].get("operating_points")
    if points is not None and (points[1] == 0.5).all():  # no held-out positive had a score
        del arrays["head"]["operating_points"]


def flags_of_format_1(heading: str, flags: Sequence[str]) -> list[str]:
    """A flagfile's flags, with the meaning that they had if a run of format 1 wrote them."""
    values = dict(flag.partition("=")[::2] for flag in flags)
    if not heading.startswith(FLAG_HEADINGS) or "--recipe" not in values:
        return list(flags)

    def renamed(flag: str) -> str:
        if not re.match(r"--(recipe|evaluation\.compare|vary=[^=]*recipe[^=]*)=", flag):
            return flag
        return re.sub(r"\w+", lambda word: RENAMED.get(word[0], word[0]), flag)

    unrelated = _unrelated(values.get("--modalities", "").lower().split(","))
    added = ABSOLUTE_KTRANS | {"unrelated_images": ",".join(unrelated)}
    return [*map(renamed, flags), *(f"--{name}={value}" for name, value in added.items())]


def files_of_format_1(folder: Path) -> list[str]:
    """The files that runs wrote. Their ledger named folders, but not the files in them."""
    try:
        outputs = list(json.loads((folder / ".outputs.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return []
    files = (one for name in outputs for one in files_in(folder / Path(str(name)).name))
    names = (one.relative_to(folder).as_posix() for one in files)
    return [name for name in names if name in outputs or WRITTEN.fullmatch(name)]


def _unrelated(modalities: Sequence[str]) -> list[str]:
    """Then, a column such as `ktrans_scaled` was not known to be Ktrans."""
    return [name for name in modalities if name not in KNOWN and modality_of(name).kind]
