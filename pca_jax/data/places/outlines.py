"""Giving a lesion its outline, once it is clear that the outline is of that one lesion."""

from string import ascii_lowercase

import numpy as np

from pca_jax.data.listing import MAX_SIZE_MM, Entry
from pca_jax.data.places import shapes
from pca_jax.data.places.segments import Segment, Segmentation
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError

AGREEING_SIZE = 0.75  # the share of an outline's diameter from which a row's size_mm confirms it
MARK_WITHIN_MM = 10.0


def lesions_in(segmentation: Segmentation) -> list[str]:
    """A `mask_label` for each piece of each segment, but for those named as organs."""
    labels = []
    for segment in segmentation.segments:
        if not shapes.is_organ_name(segment.name) and (mask := segment.read()).voxels.size:
            count = len(_pieces(segmentation, segment, mask).volumes_mm3)
            letters = ascii_lowercase[:count] if count > 1 else [""]
            labels += [segmentation.label_of(segment, letter) for letter in letters]
    return labels


def apply_outline(segmentation: Segmentation, entry: Entry, label: str) -> None:
    """What the row itself says of the centre and the size comes first."""
    empty = "is empty. Outline the lesion, or give its centre in place of the mask."
    if not segmentation.segments:
        raise InputError(f"the mask {segmentation.path} {empty}")
    segment, letters = segmentation.choose(label)
    subject = _subject(segmentation, segment)
    if not (mask := segment.read()).voxels.size:
        raise InputError(f"{subject} {empty}")
    pieces = _pieces(segmentation, segment, mask)
    chosen = _choose_pieces(entry, pieces, letters, segment, subject)
    outline = pieces.outline(chosen)
    size_mm = shapes.longest_diameter_mm(outline)
    if size_mm > MAX_SIZE_MM:
        raise InputError(f"{subject} is {size_mm:.0f} mm long, which no lesion is.")
    _check_volume(entry, outline, size_mm, segment, subject)
    if entry.centre_lps and (apart := shapes.distance_mm(outline, entry.centre_lps)) > max(
        MARK_WITHIN_MM, size_mm / 2
    ):
        raise InputError(f"the row's centre is {apart:.0f} mm from {subject}. Keep the right one.")
    if pieces.has_skipped_slice:
        entry.flags.append("its outline skips a slice, and both sides are taken as one lesion")
    if len(pieces.volumes_mm3) > 1:
        letters = "".join(ascii_lowercase[index] for index in chosen)
    entry.outline = Volume(outline.voxels.astype(np.float32), outline.affine)
    entry.drawn_on, entry.mask_label = segment.drawn_on, segmentation.label_of(segment, letters)
    entry.centre_lps = entry.centre_lps or shapes.centre_of(outline)
    entry.size_mm = entry.size_mm or size_mm
    specks = f", without {pieces.specks_mm3:.1f} mm³ of stray specks" if pieces.specks_mm3 else ""
    entry.notes.append(f"placed by label {entry.mask_label} of its mask{specks}")


def _subject(segmentation: Segmentation, segment: Segment) -> str:
    return f"label {segment} of the mask {segmentation.path}"


def _pieces(segmentation: Segmentation, segment: Segment, mask: Volume) -> shapes.Pieces:
    pieces = shapes.split(mask)
    if (count := len(pieces.volumes_mm3)) > len(ascii_lowercase):
        raise InputError(
            f"{_subject(segmentation, segment)} is {count:,} separate regions. "
            "Give each lesion a label of its own."
        )
    return pieces


def _choose_pieces(
    entry: Entry, pieces: shapes.Pieces, letters: str, segment: Segment, subject: str
) -> list[int]:
    indices = range(len(pieces.volumes_mm3))
    known = ascii_lowercase[: len(indices)]
    if letters and set(letters) <= set(known):
        return sorted(set(map(known.index, letters)))
    if len(indices) == 1:
        if letters:
            raise InputError(f"{subject} is one region. Write {segment.number} in mask_label.")
        return [0]
    outlines = [pieces.outline([index]) for index in indices]
    if (centre := entry.centre_lps) and not letters:
        entry.flags.append(
            f"its mask's label is {len(indices)} separate regions, and only the one nearest to "
            "the row's centre is used"
        )
        return [min(indices, key=lambda index: shapes.distance_mm(outlines[index], centre))]
    listed = "; ".join(
        f"{segment.number}{letter} is {volume:,.0f} mm³ at LPS "
        + ", ".join(f"{mm:.0f}" for mm in shapes.centre_of(outline))
        for letter, volume, outline in zip(known, pieces.volumes_mm3, outlines, strict=True)
    )
    raise InputError(
        f"{subject} is {len(indices)} separate regions: {listed}. Give each lesion a row, with "
        f"one of these names in a column mask_label. If they are one lesion, write "
        f"{segment.number}{known} there."
    )


def _check_volume(
    entry: Entry, outline: Volume, size_mm: float, segment: Segment, subject: str
) -> None:
    volume_mm3 = shapes.volume_mm3(outline)
    is_confirmed = (
        shapes.is_lesion_name(segment.name) or (entry.size_mm or 0) >= AGREEING_SIZE * size_mm
    )
    is_organ = shapes.is_organ_name(segment.name)
    if not is_confirmed and (is_organ or shapes.is_shaped_like_a_gland(outline)):
        sign = "is named as an organ" if is_organ else "is as large and rounded as a whole gland"
        raise InputError(
            f"{subject} {sign} ({volume_mm3 / 1000:.1f} mL). Give the outline of the lesion "
            f"itself. If this is the lesion, confirm it by writing its diameter, {size_mm:.0f}, in "
            "a column size_mm."
        )
    if volume_mm3 >= shapes.LARGE_FROM_MM3:
        entry.flags.append(
            f"its outline holds {volume_mm3 / 1000:.0f} mL, which is large for a lesion, so check "
            "that it is not the gland or a zone"
        )
