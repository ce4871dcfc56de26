"""Problems between scans: one person under two names, or unlike protocols under one name."""

import re
from collections import Counter
from collections.abc import Sequence

from pca_jax.data.listing import Entry, Listing
from pca_jax.data.survey import Reading
from pca_jax.data.tables.covariates import SITE
from pca_jax.modalities import modality_of, title_of
from pca_jax.wording import counted, listed

PLACEHOLDER = re.compile(
    r"(?i)[\W0x_]*|(anon[a-z]*|unknown|none|patient|removed|deid[a-z]*)[\W0_]*"
)
MOST_NAMES_OF_ONE_PERSON = 10  # as when each of a patient's yearly exams has a name
MOST_PATIENTS = 0.8


def check_shared_images(readings: Sequence[Reading]) -> None:
    """Compare voxels, not paths, so that a copied or converted scan is found too."""
    owners: dict[str, tuple[Entry, str]] = {}
    for reading in readings:
        entry = reading.entry
        for modality, scan in reading.scans.items():
            owner, role = owners.setdefault(scan, (entry, modality))
            if owner.patient != entry.patient:
                entry.problems.append(
                    f"the {modality} image of patient {entry.patient}, "
                    f"{entry.images[modality].path}, is also listed under patient {owner.patient} "
                    f"in {owner.where}. Correct the path, or use one name for one patient."
                )
            elif role != modality:
                entry.problems.append(
                    f"the {modality} image, {entry.images[modality].path}, is the same as the "
                    f"{role} image in {owner.where}. Correct the path."
                )


def check_patient_ids(listing: Listing) -> None:
    """Patients of a site who share a DICOM PatientID are one, unless an anonymiser wrote it."""
    sites: dict[str, dict[str, dict[str, Entry]]] = {}
    for entry in listing.entries:
        for source in entry.images.values():
            if not PLACEHOLDER.fullmatch(identifier := getattr(source, "patient_id", "")):
                site = sites.setdefault(entry.covariates.get(SITE, ""), {})
                site.setdefault(identifier, {}).setdefault(entry.patient, entry)
    for site in sites.values():
        everyone = {name for patients in site.values() for name in patients}
        for first, *others in (list(patients.values()) for patients in site.values()):
            is_usual = len(others) > 1 and len(others) + 1 >= MOST_PATIENTS * len(everyone)
            if is_usual or len(others) >= MOST_NAMES_OF_ONE_PERSON:
                listing.remarks.append(
                    f"{len(others) + 1} patients have the same DICOM PatientID, which is taken to "
                    "be an anonymiser's. Only the table tells them apart."
                )
                continue
            for entry in others:
                entry.problems.append(
                    f"patient {entry.patient} has the same DICOM PatientID as patient "
                    f"{first.patient} in {first.where}. Use one name for one person, so that their "
                    "lesions stay in one fold. If they are two people, add --cohort.trust_patients."
                )


def check_b_values(listing: Listing, readings: Sequence[Reading]) -> None:
    """A lesion's contrast changes with the diffusion weighting, and no scaling undoes that."""
    counts: dict[str, Counter[float]] = {}
    for reading in readings:
        for modality in (name for name in reading.crops if not modality_of(name).quantity):
            if (b_value := getattr(reading.entry.images[modality], "b_value", None)) is not None:
                counts.setdefault(modality, Counter())[round(b_value, -1)] += 1
    for modality, lesions in counts.items():
        if len(lesions) > 1:
            shares = listed(f"{b:g} in {counted(n, 'lesion')}" for b, n in sorted(lesions.items()))
            listing.cautions.append(
                f"The {title_of(modality)} images have different b-values ({shares}), so "
                "their contrast differs. pca-jax maps computes them all at one b-value."
            )
