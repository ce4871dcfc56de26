"""pydicom, imported so that a user's folder named `dl` cannot break it.

pydicom imports GDCM, which takes anything of that name for a module of Python 2.
"""

import sys

_own = sys.modules.get("dl")
sys.modules["dl"] = None  # type: ignore[assignment]
try:
    import pydicom
finally:
    del sys.modules["dl"]
    sys.modules.update({"dl": _own} if _own else {})

__all__ = ["pydicom"]
