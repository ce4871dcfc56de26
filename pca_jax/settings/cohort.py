"""Settings for reading a cohort."""

from dataclasses import dataclass

from pca_jax.settings.fields import Group, setting


@dataclass(frozen=True, kw_only=True)
class CohortSettings(Group):
    label_column: str = setting("", "Column of the outcome; blank for label, or else ggg.")
    positive_from: float = setting(
        0.0,
        "Lowest grade that counts as positive, such as 7 for Gleason scores; "
        "0 for a yes/no column. For ggg, 0 means 2, and for gleason, 7.",
        at_least=0,
    )
    adc_unit: float = setting(
        0.0, "mm²/s per stored ADC value, such as 1e-6; 0 tells it from the values.", at_least=0
    )
    ktrans_unit: float = setting(
        1.0, "1/min per stored Ktrans value, such as 0.001, or 60 for 1/s.", above=0
    )
    outside_mm: float = setting(
        5.0, "A lesion farther than this outside one of its images is excluded.", at_least=0
    )
    nifti_transform: str = setting(
        "",
        "Which to trust where a NIfTI file's two transforms disagree; blank refuses the file.",
        choices=("", "sform", "qform"),
    )
    encoding: str = setting(
        "", "Text encoding of a CSV table, such as cp1251; blank for UTF-8, UTF-16 or cp1252."
    )
    sheet: str = setting("", "Sheet of a workbook; blank for the one that lists lesions.")
    features: str = setting(
        "", "Table of features made elsewhere, such as by PyRadiomics, with one row per lesion."
    )
    trust_frame: bool = setting(
        False, "Accept the centres as declared, even if the images suggest LPS and RAS are swapped."
    )
    trust_patients: bool = setting(
        False, "Accept two patients of the table as two people, even if they share a DICOM ID."
    )
    findings: str = setting("", "Findings table of a PROSTATEx download; blank to find it there.")
    phantom_patients: int = setting(
        40, "Patients in the phantom cohort.", at_least=1, below=100_001
    )
    phantom_seed: int = setting(0, "Seed of the phantom cohort.", at_least=0)
    phantom_grain: float = setting(
        0.0,
        "How much of the phantom's signal lies in grain and not in brightness, from 0 to 1.",
        at_least=0,
        below=1.001,
    )
