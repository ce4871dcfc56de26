"""Files that hold several volumes, and naming one of them."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from pca_jax.data.images.common import Unusable

_CHANNEL = re.compile(r"(b\s*=?\s*)?(\d{1,9})([.,]0+)?", re.IGNORECASE)


class Channels(NamedTuple):
    """All that an image file holds. A 3-D image has one channel."""

    values: Shaped[np.ndarray, "i j k channel"]
    affine: Float[np.ndarray, "4 4"]
    notes: tuple[str, ...] = ()
    b_values: tuple[float, ...] = ()  # for each channel, if the file says
    times_s: tuple[float, ...] = ()  # likewise
    fields: Mapping[str, str] = MappingProxyType({})  # an NRRD file's own `key:=value` lines


def parse_channel(cell: str) -> tuple[bool, int] | None:
    """Whether a cell such as `2` or `b=1400` says that it is a b-value, and its number."""
    match = _CHANNEL.fullmatch(cell.strip())
    return (bool(match[1]), int(match[2])) if match else None


def channel_index(whole: Channels, cell: str, modality: str) -> int:
    count = whole.values.shape[3]
    if count == 1 and not cell:
        return 0
    if named := parse_channel(cell):
        is_b_value, number = named
        if not is_b_value and number < count:
            return number
        if len(matches := [i for i, b in enumerate(whole.b_values) if round(b) == number]) == 1:
            return matches[0]
    held = f"several volumes ({count})" if count > 1 else "one volume"
    fault = f"holds {held}" + (f", and {cell!r} does not name one of them" if cell else "")
    if not modality:
        raise Unusable(f"{fault}. Save the one that is meant as a 3-D image of its own.")
    remedy = f"In a column {modality}_channel, give a volume's number, from 0 to {count - 1}"
    if whole.b_values:
        b_values = ", ".join(f"{b:.0f}" for b in dict.fromkeys(whole.b_values))
        remedy += f", or its b-value, such as b={max(whole.b_values):.0f}. It has b = {b_values}"
    raise Unusable(f"{fault}. {remedy}.")
