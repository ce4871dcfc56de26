from pathlib import Path

import numpy as np


def decode(path: Path) -> np.ndarray:
    import pydicom

    dataset = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return dataset.pixel_array


decode_apart = decode
