"""How a model recognises the patients that it learned from, without holding their names."""

import hashlib
import re

from pca_jax.data.cohort import Cohort, Lesion

# PROSTATEx circulates in many cut and rescaled copies, whose voxels differ. Its patients' names and
# its findings' positions are public, and are the same in all of them.
_PROSTATEX = re.compile(r"(?i)prostate[\s_-]?x[\s_-]?(\d{4})(?!\d)")


def fingerprints(lesion: Lesion) -> set[str]:
    """All by which a lesion's patient could be known."""
    found = set(lesion.scans.values())
    if any(lesion.centre_lps):
        found.add(_hashed(" ".join(f"{mm:.2f}" for mm in lesion.centre_lps)))
    if name := _PROSTATEX.match(lesion.patient):
        found.add(_hashed(f"ProstateX-{name[1]}"))
    return found


def learned_from(cohort: Cohort) -> frozenset[str]:
    """What a model keeps: only the scans' fingerprints, unless the patient is PROSTATEx's."""
    return frozenset(
        mark
        for one in cohort.lesions
        for mark in (fingerprints(one) if _PROSTATEX.match(one.patient) else one.scans.values())
    )


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
