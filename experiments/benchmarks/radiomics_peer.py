"""PyRadiomics and scikit-learn, as a skilled user would join them. It prints the pooled AUC.

python -P radiomics_peer.py TABLE FOLDS FILTERS

It imports nothing of pca_jax, since PyRadiomics needs an environment of its own. The table has
points in LPS and image files. Each lesion's region is a square of its size in the nearest slice.
"""

import logging
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

MODALITIES = ("t2", "adc", "ktrans")
DEFAULT_SIDE_MM = 12.0
OPTIONS = {"force2D": True, "binCount": 32, "preCrop": True, "additionalInfo": False}


def measure(folder: Path, filters: list[str], row: dict[str, Any]) -> list[float]:
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)  # lesions are spread over the cores
    values: list[float] = []
    for modality in MODALITIES:
        # PyRadiomics refuses a mask that fills its image, so the edge is repeated once.
        image = sitk.ReadImage(str(folder / row[modality]))
        image = sitk.ZeroFluxNeumannPad(image, (1, 1, 0), (1, 1, 0))
        # T2 has no unit, so it is scaled by its own image.
        extractor = RadiomicsFeatureExtractor(normalize=modality == "t2", **OPTIONS)
        extractor.enableImageTypes(**{name: {} for name in filters})
        extractor.enableFeatureClassByName("shape", False)
        values += map(float, extractor.execute(image, square_mask(image, row)).values())
    return values


def square_mask(image: sitk.Image, row: dict[str, Any]) -> sitk.Image:
    index = image.TransformPhysicalPointToIndex([row[f"{axis}_lps"] for axis in "xyz"])
    x, y, z = np.clip(index, 0, np.array(image.GetSize()) - 1)
    reach = max(round(row.get("size_mm", DEFAULT_SIDE_MM) / 2 / image.GetSpacing()[0]), 1)
    voxels = np.zeros(image.GetSize()[::-1], np.uint8)
    voxels[z, max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1] = 1
    voxels[:, [0, -1]] = voxels[:, :, [0, -1]] = 0
    mask = sitk.GetImageFromArray(voxels)
    mask.CopyInformation(image)
    return mask


def main(table: str, folds: str, filters: str) -> None:
    names = {"patient": str, "lesion": str}
    dealt = pd.read_csv(folds, dtype=names, usecols=[*names, "fold"])
    rows = pd.read_csv(table, dtype=names).drop(columns="fold", errors="ignore").merge(dealt)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else None
    with ProcessPoolExecutor(cores) as pool:
        work = partial(measure, Path(table).parent, filters.split(","))
        texture = list(pool.map(work, rows.to_dict("records"), chunksize=4))
    # The ten best features, as is usual in radiomics, and always the zone and the size.
    inputs = np.hstack([texture, pd.get_dummies(rows.filter(["zone", "size_mm"]), dtype=float)])
    best = make_column_transformer(
        (SelectKBest(k=10), slice(len(texture[0]))), remainder="passthrough"
    )
    model = make_pipeline(StandardScaler(), best, LogisticRegression(C=0.1))
    split = PredefinedSplit(rows["fold"])
    scores = cross_val_predict(model, inputs, rows["label"], cv=split, method="predict_proba")
    print(roc_auc_score(rows["label"], scores[:, 1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
