"""Synthetic exams as a scanner stores them, whose ADC and Ktrans are known."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import fftconvolve

from experiments.benchmarks.download import slice_dataset, write_series
from pca_jax.data.volume import Volume, as_point
from pca_jax.ops.perfusion import parker_input

FULL_SHAPE = (128, 128, 16)
TIMES_S = 3.5 * np.arange(45)
AFFINE = np.diag([1.5, 1.5, 3.0, 1.0])
LESION_RADIUS_MM = 7.0
# In the gland, and in the lesion.
KTRANS, KEP, ADC = np.array([0.1, 0.4]), np.array([0.3, 1.5]), np.array([1.5e-3, 0.8e-3])
T1_S, RELAXIVITY = 1.5, 4.5
DYNAMIC = {
    "SeriesDescription": "t1_vibe_dyn",
    "ScanningSequence": "GR",
    "RepetitionTime": 4.0,
    "FlipAngle": 12.0,
}
DIFFUSION = {
    "SeriesDescription": "ep2d_diff_tra",
    "SeriesNumber": 5,
    "SeriesInstanceUID": "1.2.5",
    "ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION", "TRACEW"],
}


def centre_of(shape: tuple[int, ...]) -> tuple[float, float, float]:
    return as_point(np.diag(AFFINE)[:3] * (np.array(shape) // 2))


def lesion_in(shape: tuple[int, ...]) -> np.ndarray:
    """1 in the lesion, and 0 around it."""
    offsets = np.moveaxis(np.indices(shape), 0, -1) * np.diag(AFFINE)[:3] - centre_of(shape)
    return (np.linalg.norm(offsets, axis=-1) < LESION_RADIUS_MM).astype(int)


def dynamic_signal(
    shape: tuple[int, ...],
    times_s: np.ndarray = TIMES_S,
    arrival_s: float = 30.0,
    vp: float = 0.0,
    seed: int = 0,
) -> np.ndarray:
    """A spoiled gradient echo with a baseline of 1,000 and a little noise."""
    step_s = 0.05
    fine = np.arange(0, times_s[-1] - arrival_s + 1, step_s)
    plasma = np.asarray(parker_input(fine), float) / 0.58
    kernels = KTRANS[:, None] * np.exp(-KEP[:, None] * fine / 60) * step_s / 60
    tissue = vp * plasma + fftconvolve(kernels, plasma[None])[:, : len(fine)]
    curves = np.array([np.interp(times_s - arrival_s, fine, one, left=0) for one in tissue])

    def spoiled_echo(concentration: Any) -> np.ndarray:
        left = np.exp(-0.004 * (1 / T1_S + RELAXIVITY * concentration))
        return (1 - left) / (1 - np.cos(np.radians(12)) * left)

    signal = (1000 * spoiled_echo(curves) / spoiled_echo(0))[lesion_in(shape)]
    return (signal + np.random.default_rng(seed).normal(0, 5, signal.shape)).round()


def diffusion_signal(shape: tuple[int, ...], b_value: float, level: float = 9000) -> np.ndarray:
    return (level * np.exp(-b_value * ADC[lesion_in(shape)])).round()


def clock(seconds: float) -> str:
    """A DICOM time."""
    minutes, rest = divmod(seconds % 86_400, 60)
    return f"{int(minutes // 60):02}{int(minutes % 60):02}{rest:09.6f}"


def write_volume(folder: Path, voxels: np.ndarray, **header: Any) -> list[Path]:
    volume = Volume(voxels, AFFINE)
    return write_series(folder, volume, slice_dataset(volume, **header))


def write_exam(folder: Path, shape: tuple[int, ...] = FULL_SHAPE, seed: int = 0) -> None:
    """T2, diffusion at three b-values, and one series for each of 45 time points."""
    patient = {"PatientID": folder.name}
    t2 = np.random.default_rng(seed).integers(300, 340, shape) - 100 * lesion_in(shape)
    write_volume(folder / "t2", t2, SeriesDescription="t2_tse_tra", **patient)
    for b_value in (50, 400, 800):
        voxels = diffusion_signal(shape, b_value, 9000 + 100 * seed)
        header = DIFFUSION | patient | {"DiffusionBValue": b_value}
        write_volume(folder / "diffusion" / f"b{b_value}", voxels, **header)
    signal = dynamic_signal(shape, seed=seed)
    for index, time_s in enumerate(TIMES_S):
        header = DYNAMIC | {"SeriesNumber": 10 + index, "AcquisitionTime": clock(36_000 + time_s)}
        write_volume(folder / f"dynamic-{index}", signal[..., index], **header, **patient)


def write_exams(root: Path, patients: int, shape: tuple[int, ...] = FULL_SHAPE) -> Path:
    """Write the exams and their lesion table, and return the table's path."""
    rows: list[Any] = [("patient", "label", "x_lps", "y_lps", "z_lps", "dicom")]
    for number in range(patients):
        write_exam(root / f"p{number}", shape, seed=number)
        rows.append((f"p{number}", number % 2, *centre_of(shape), f"p{number}"))
    with (root / "exams.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return root / "exams.csv"
