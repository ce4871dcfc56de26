"""Reading a download beside SimpleITK."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from experiments.benchmarks.download import write_download
from experiments.benchmarks.timing import Context, Row, compare, require, time_best
from pca_jax.data.listing import Source
from pca_jax.data.tables.prostatex import read_download
from pca_jax.modalities import DEFAULT_MODALITIES
from pca_jax.parallel import core_count, map_streams
from pca_jax.settings import CohortSettings

Images = dict[tuple[str, str], np.ndarray]  # by patient and modality, a sample of the voxels


def run(context: Context) -> list[Row]:
    download = context.download or write_download(context.scratch / "download", patients=8)
    ours = time_best(lambda: _read(download))
    theirs = time_best(lambda: _read_with_itk(download))
    shared = ours.result.keys() & theirs.result.keys()
    equal = sum(np.array_equal(ours.result[key], theirs.result[key]) for key in shared)
    # The peer takes the last series without asking whether it holds the finding.
    agreement = require(
        equal >= 0.95 * len(ours.result), f"{equal} of {len(ours.result)} images equal"
    )
    return [compare("reading a download", "SimpleITK", 1, ours, theirs, agreement)]


def _sample(voxels: np.ndarray) -> np.ndarray:
    return voxels[::7, ::7].astype(np.float32)


def _read(download: Path) -> Images:
    listing = read_download(download, DEFAULT_MODALITIES, CohortSettings())
    sources: dict[tuple[str, str], Source] = {
        (entry.patient, modality): source
        for entry in listing.entries
        for modality, source in entry.images.items()
    }
    samples = map_streams(lambda one: _sample(one.read().voxels), list(sources.values()), "Reading")
    return dict(zip(sources, samples, strict=True))


def _read_with_itk(download: Path) -> Images:
    """One header a folder picks the series; only those are scanned and read, on all cores."""
    folders = [(folder, files) for folder, _, files in os.walk(download) if files]

    def identify(item: tuple[str, list[str]]) -> tuple[int, tuple[str, str], str] | None:
        folder, files = item
        if name := next((name for name in files if name.endswith("-Ktrans.mhd")), None):
            return 0, (name.removesuffix("-Ktrans.mhd"), "ktrans"), f"{folder}/{name}"
        if not (name := next((name for name in files if name.endswith(".dcm")), None)):
            return None
        reader = sitk.ImageFileReader()
        reader.SetImageIO("GDCMImageIO")
        reader.SetFileName(f"{folder}/{name}")
        reader.ReadImageInformation()
        description = reader.GetMetaData("0008|103e").strip()
        modality = "t2" if "t2_tse_tra" in description else "adc" if "ADC" in description else ""
        patient = reader.GetMetaData("0010|0020").strip()
        return (
            (int(reader.GetMetaData("0020|0011")), (patient, modality), folder)
            if modality
            else None
        )

    def read(path: str) -> np.ndarray:
        if path.endswith(".mhd"):
            image = sitk.ReadImage(path, sitk.sitkFloat32)
        else:
            names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(path)
            image = sitk.ReadImage(names, sitk.sitkFloat32, imageIO="GDCMImageIO")
        return _sample(sitk.GetArrayViewFromImage(image).T)

    with ThreadPoolExecutor(core_count()) as pool:
        latest = {key: path for _, key, path in sorted(filter(None, pool.map(identify, folders)))}
        return dict(zip(latest, pool.map(read, latest.values()), strict=True))
