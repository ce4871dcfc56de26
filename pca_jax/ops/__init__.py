"""Pure JAX on arrays."""
