"""Settings for computing maps from acquired series."""

from dataclasses import dataclass

from pca_jax.errors import InputError
from pca_jax.settings.fields import Group, setting


@dataclass(frozen=True, kw_only=True)
class MapSettings(Group):
    model: str = setting(
        "tofts",
        "The kinetic model. extended_tofts also fits vp, the plasma's share of the volume.",
        choices=("tofts", "extended_tofts"),
    )
    input_function: str = setting(
        "",
        "A table with the columns time_s and plasma_mm (or blood_mm), in mmol/l. "
        "If blank, Parker's population input function is used.",
    )
    haematocrit: float = setting(
        0.42, "The cells' share of the blood's volume.", at_least=0, below=0.9
    )
    t1_s: float = setting(1.5, "The tissue's T1 before the injection.", at_least=0.1, below=6)
    relaxivity: float = setting(4.5, "The contrast agent's r1, in 1/(mM s).", above=0.1, below=50)
    repetition_ms: float = setting(
        0.0,
        "The time between two excitations of a spoiled gradient echo; 0 asks the headers.",
        at_least=0,
        below=1000,
    )
    flip_degrees: float = setting(
        0.0, "The flip angle that goes with it; 0 asks the headers.", at_least=0, below=120
    )
    linear: bool = setting(
        False, "Take concentration as proportional to enhancement, whatever the headers say."
    )
    b_value: float = setting(
        0.0,
        "The b-value of the cohort's high-b DWI, in s/mm². With 0 it is the commonest one of 1000 "
        "or more that the cohort has, or else 1400.",
        at_least=0,
        below=5001,
    )
    max_fitted_b: float = setting(
        1000.0, "Higher b-values are left out of the ADC fit where the others suffice.", above=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.repetition_ms) != bool(self.flip_degrees):
            raise InputError("Give both --maps.repetition_ms and --maps.flip_degrees, or neither.")
        if 0 < self.repetition_ms < 1:
            raise InputError(f"repetition_ms is {self.repetition_ms:g}. Give it in milliseconds.")


@dataclass(frozen=True, kw_only=True)
class MapChoice(Group):
    """What `Settings.modalities` means to the command `maps`."""

    modalities: tuple[str, ...] = setting(
        (),
        "Those of adc, dwi and ktrans to compute, even for exams that have them. "
        "If blank, each exam gets those that it lacks.",
    )
