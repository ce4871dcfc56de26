"""What a command or a worker asks of a GPU. JAX reads it when it first computes anything."""

import os
from importlib.util import find_spec

DETERMINISTIC = "--xla_gpu_deterministic_ops"


def prepare_accelerators() -> None:
    """What the user has set stays."""
    # Or the first process on a GPU would take the memory that another beside it needs.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Two runs then give the same scores, and XLA does not spend half a minute timing kernels.
    flags = os.environ.get("XLA_FLAGS", "")
    if find_spec("jax_plugins") and DETERMINISTIC not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {DETERMINISTIC}=true".strip()
