"""ADC and high-b DWI, from a straight line through the logarithm of the signal against b."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from pca_jax.data.images import ImageFile
from pca_jax.data.images.dicom.roles import DIFFUSION, LOW_B_VALUE
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.data.intensity import positive_median
from pca_jax.data.volume import Point, Volume
from pca_jax.errors import InputError
from pca_jax.maps.acquisition import (
    Absent,
    Acquisition,
    complete_ones,
    geometry_of,
    grouped,
    numbers_in,
    read_file,
    read_volumes,
    repeats_in,
    series_numbers,
)
from pca_jax.modalities import PHYSICAL
from pca_jax.wording import listed

ADC_UNIT = 1e-6  # mm²/s, as most scanners store it
LEAST_SPAN = 300.0  # s/mm²; over less, the slope is mostly noise and blood flow
HIGHEST_B_VALUE = 20_000.0

_COMPUTED = re.compile(r"calc|comput|synth|(?<![a-z])cdwi|(?<![a-z])cb ?\d{3}", re.IGNORECASE)


def find_diffusion(stacks: Sequence[Stack], centres: Sequence[Point]) -> list[Stack]:
    """The stacks of one acquisition at two or more b-values.

    One series is preferred, as the scanner may set its gain anew between two.
    """
    acquired = [s for s in stacks if s.role == DIFFUSION and s.b_value is not None]
    acquired = [s for s in acquired if not _is_computed(s)]
    runs = grouped(acquired, lambda s: (s.series.key, geometry_of(s)))
    runs += grouped((run[0] for run in runs if len(run) == 1), _protocol)
    if not (runs := [run for run in runs if len(set(_b_values(run))) > 1]):
        raise Absent("It has no diffusion series with two or more known b-values.")

    def merit(run: list[Stack]) -> tuple:
        b_values, series = _b_values(run), run[-1].series
        return (
            sum(not run[0].grid.outside_mm(centre) for centre in centres),
            np.ptp(b_values) >= LEAST_SPAN,
            b_values.min() <= LOW_B_VALUE,
            len({stack.series.key for stack in run}) == 1,
            len(set(b_values[b_values <= 1000])),
            (series.date, series.time, series.number),
        )

    return max(runs, key=merit)


def read_diffusion(run: Sequence[Stack]) -> Acquisition:
    every = [volume for stack in run for volume in repeats_in(stack)]
    volumes = complete_ones(every)
    # A direction or repeat that lacks a slice is left out, but a whole b-value must not be.
    if lost := sorted(set(_b_values(every)) - set(_b_values(volumes))):
        raise InputError(
            f"In its diffusion series ({series_numbers(run)}), the images at b = {lost[0]:g} lack "
            "slices or lie elsewhere than the others. Export the whole series again."
        )
    signal, notes = read_volumes(volumes)
    if dropped := len(every) - len(volumes):
        notes += (f"directions or repeats that lack a slice are left out ({dropped})",)
    if len({stack.series.key for stack in run}) > 1:
        notes += ("its b-values are separate series, which are taken to have the same gain",)
    affine = volumes[0].grid.affine
    return Acquisition(signal, affine, _b_values(volumes), series_numbers(run), notes)


def read_diffusion_file(file: ImageFile, b_cell: str = "") -> Acquisition:
    whole, signal = read_file(file)
    count = signal.shape[3]
    if count == 1:
        raise Absent(f"{file.path.name} holds one volume, and a fit needs two or more b-values.")
    b_values = numbers_in(b_cell, "b_values", count) if b_cell else np.array(whole.b_values)
    if len(b_values) != count or b_values.min() < 0 or b_values.max() > HIGHEST_B_VALUE:
        raise InputError(
            f"The b-values of the {count} volumes in {file.path} are not known. In a column "
            "b_values, give one in s/mm² for each volume, such as 50 400 800, or a text file of "
            "them."
        )
    return Acquisition(signal, whole.affine, b_values, file.path.name, whole.notes)


def diffusion_maps(
    series: Acquisition, b_value: float, max_fitted_b: float
) -> tuple[Volume, Volume, str]:
    """The ADC in units of `ADC_UNIT`, the DWI at `b_value`, and how they were made."""
    fitted = np.unique(series.axis)
    if np.ptp(fitted) < LEAST_SPAN:
        raise InputError(
            f"Its b-values ({_listed(fitted)}) span less than {LEAST_SPAN:g} s/mm², which is too "
            "little to measure diffusion. If the scanner took more, export them all."
        )
    fitted = fitted[fitted <= max(max_fitted_b, fitted[fitted >= fitted[0] + LEAST_SPAN][0])]
    # The mean logarithm over a b-value's directions is that of the trace image.
    logs = np.stack([_mean_log(series.signal[..., series.axis == b]) for b in fitted], axis=-1)
    known = np.isfinite(logs)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean_b, mean_log = ((known * one).sum(-1) / known.sum(-1) for one in (fitted, _or_0(logs)))
        spread = known * (fitted - mean_b[..., None])
        adc = -(spread * _or_0(logs)).sum(-1) / (spread**2).sum(-1)
    if not np.nanmedian(np.append(adc, 0)) > 0:
        raise InputError(
            f"Its signal does not fall as b rises ({_listed(fitted)}). Check that the b-values "
            "are in the order of the volumes."
        )
    dwi = np.exp(mean_log - np.maximum(adc, 0) * (b_value - mean_b))
    adc = np.where(adc > 0, adc / ADC_UNIT, np.nan)
    method = f"a line through the logarithm of the signal at b = {_listed(fitted)} s/mm²"
    adc_map, dwi_map = (Volume(one.astype(np.float32), series.affine) for one in (adc, dwi))
    return adc_map, dwi_map, method


def moved_to(dwi: Volume, own_b: float, adc: Volume, b_value: float) -> Volume:
    """A high-b image at another b-value, by way of the scanner's ADC map of the same series."""
    if dwi.grid.shape != adc.grid.shape or not np.allclose(dwi.affine, adc.affine, atol=0.05):
        raise Absent("It has no diffusion series, and its DWI and ADC map lie on different grids.")
    unit = PHYSICAL["adc"].likeliest_unit(positive_median(adc.voxels))
    change = np.exp((own_b - b_value) * unit * np.maximum(adc.voxels, 0))
    return Volume((dwi.voxels * change).astype(np.float32), dwi.affine)


def _mean_log(signal: np.ndarray) -> np.ndarray:
    return np.log(np.where(signal > 0, signal, np.nan)).mean(axis=-1)


def _or_0(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)


def _is_computed(stack: Stack) -> bool:
    return bool(_COMPUTED.search(f"{stack.frames[0].header.text('ImageType')} {stack.series.name}"))


def _protocol(stack: Stack) -> Hashable:
    """Images with other echo or repetition times differ by more than diffusion."""
    header = stack.frames[0].header
    return geometry_of(stack), header.text("EchoTime"), header.text("RepetitionTime")


def _b_values(stacks: Sequence[Stack]) -> np.ndarray:
    return np.array([stack.b_value for stack in stacks], float)


def _listed(b_values: np.ndarray) -> str:
    return listed(f"{b:g}" for b in b_values)
