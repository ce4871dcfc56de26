"""The columns of a lesion table that have a meaning, and how people spell their headers."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from pca_jax.data.tables.cells import column_name
from pca_jax.modalities import PHYSICAL

STUDY_DATE = "study_date"
FRAMES = {frame: tuple(f"{axis}_{frame}" for axis in "xyz") for frame in ("lps", "ras")}
CENTRE_COLUMNS = (*FRAMES["lps"], *FRAMES["ras"])
PLACE_COLUMNS = (*CENTRE_COLUMNS, "mask", "markup")
# What `pca-jax maps` starts from.
ACQUIRED_COLUMNS = ("dce", "dce_times", "diffusion", "b_values")
CHANNEL_SUFFIX = "_channel"
RESERVED = {
    *("patient", "lesion", "label", "size_mm", STUDY_DATE, "dicom", "mask_label", "markup_label"),
    *PLACE_COLUMNS,
    *ACQUIRED_COLUMNS,
    *(f"{modality}_unit" for modality in PHYSICAL),
}
# Each pattern is matched against a header's letters and digits alone, in lower case.
SPELLINGS = {
    "patient": r"patient(id|no|nr|number)?|(subject|case|pat)id|subject",
    "lesion": r"lesion(id|no|nr|number)?|findingid",
    "label": r"label|cspca|clinsig",
    "ggg": r"ggg|(isup|gleason)?gradegroup|isup(grade|gg)?",
    "gleason": r"gleason(score|sum)?",
    "pirads": r"(lesion|overall|final|mri?)?pirads((v|version)?(1|2|20|21))?(overall|assessment)?"
    r"(score|category)?(v(1|2|20|21))?(15|1to5)?",
    "psa_density": r"psa(d|dens|density)((in)?[nuμ]g(m?l|cc|cm3|per|g|2)+)?",
    "psa": r"psa(level)?(ngml|[uμ]gl)?",
    "age": r"age(y|yrs|years)?",
    "prostate_volume": r"prostatevol(ume)?(ml|cc|cm3)?",
    "size_mm": r"(lesion)?size(in)?mm",
    "zone": r"(lesion|prostate)?zone",
    STUDY_DATE: r"studydate",
    "t2": r"t2w?",
    "ktrans": r"ktrans",
    "dicom": r"dicom(folder)?",
    **{name: rf"{name.replace('_', '')}(mm)?" for name in CENTRE_COLUMNS},
}
RESEMBLING = {"pirads": r"pi_?rads", "psa_density": r"psa_?d(ens|\b|_)"}


@lru_cache(maxsize=2**16)
def known_name(header: str) -> str:
    """The name by which a column is known: `pirads` for "PI-RADS v2.1"."""
    letters = re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).lower())
    matches = (name for name, spelling in SPELLINGS.items() if re.fullmatch(spelling, letters))
    return next(matches, column_name(header))


def unrecognised(columns: Collection[str]) -> list[str]:
    """A remark for each column that resembles a baseline's, so that none is lost unnoticed."""
    return [
        f"The column {column} is not read as {name}, so the report will not compare the model with "
        f"it. If it should, name it {name}."
        for name, pattern in RESEMBLING.items()
        for column in columns
        if name not in columns and re.search(pattern, column)
    ]


def is_reserved(column: str) -> bool:
    return column in RESERVED or column.endswith(CHANNEL_SUFFIX)
