"""Prostate MRI lesion classification in JAX. For research, not diagnosis.

Each name loads its module on first use, so that the command line starts quickly. They are listed
in `__init__.pyi`, where editors and type checkers see them too.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
