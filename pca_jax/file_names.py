"""File names made from the names that users give their patients and lesions."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

LONGEST_STEM = 60

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]|^-")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d|", re.IGNORECASE)


def file_stems(names: Sequence[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """For each name, a file name that is safe on any system and that no other name has.

    A name that had to be changed, or that differs from another only in case, gets a digest.
    """
    joined = {name: "_".join(filter(None, name)) for name in names}
    uses = Counter(text.lower() for text in joined.values())
    stems = {}
    for name, text in joined.items():
        stems[name] = stem = _UNSAFE.sub("_", text)[:LONGEST_STEM]
        if stem != text or uses[text.lower()] > 1 or _WINDOWS_DEVICE.fullmatch(text):
            stems[name] += "+" + hashlib.sha256(ascii(name).encode()).hexdigest()[:10]
    return stems
