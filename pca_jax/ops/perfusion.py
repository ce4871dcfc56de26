"""Contrast agent in blood and tissue. Times are in seconds, rates per minute, and amounts in mM."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

SECONDS_PER_MINUTE = 60.0


@jax.jit
def parker_input(times_s: ArrayLike) -> Array:
    """Parker's population input function: the concentration in arterial blood after 0.1 mmol/kg.

    Args:
        times_s: Time since the bolus arrived. Before that, the concentration is 0.
    """
    minutes = jnp.asarray(times_s) / SECONDS_PER_MINUTE
    first_pass = 0.809 * jax.scipy.stats.norm.pdf(minutes, 0.17046, 0.0563)
    second_pass = 0.330 * jax.scipy.stats.norm.pdf(minutes, 0.365, 0.132)
    washout = 1.050 * jnp.exp(-0.1685 * minutes) * jax.nn.sigmoid(38.078 * (minutes - 0.483))
    return jnp.where(minutes < 0, 0.0, first_pass + second_pass + washout)


@jax.jit
def linear_concentration(enhancement: ArrayLike, t1_s: ArrayLike, relaxivity: ArrayLike) -> Array:
    """The concentration if the signal is proportional to 1/T1.

    Args:
        enhancement: The signal divided by its baseline.
        t1_s: The tissue's T1 before the injection.
        relaxivity: The agent's r1, in 1/(mM s).
    """
    return (jnp.asarray(enhancement) - 1) / t1_s / relaxivity


@jax.jit
def spoiled_echo_concentration(
    enhancement: ArrayLike,
    t1_s: ArrayLike,
    relaxivity: ArrayLike,
    repetition_s: ArrayLike,
    flip_degrees: ArrayLike,
) -> Array:
    """The concentration by the spoiled gradient echo equation; NaN if no T1 gives that signal.

    Args:
        enhancement: The signal divided by its baseline.
        t1_s: The tissue's T1 before the injection.
        relaxivity: The agent's r1, in 1/(mM s).
        repetition_s: The time between two excitations.
        flip_degrees: The flip angle.
    """
    # Both are small, so they are kept as 1 - cos(flip) and 1 - exp(-TR/T1), which do not cancel.
    tipped = 2 * jnp.sin(jnp.radians(flip_degrees) / 2) ** 2
    recovered = -jnp.expm1(-jnp.divide(repetition_s, t1_s))
    share = enhancement * recovered / (tipped + recovered * (1 - tipped))  # of the highest signal
    share = jnp.where(share < 1, share, jnp.nan)
    rate = -jnp.log1p(-share * tipped / (1 - share * (1 - tipped))) / repetition_s
    return (rate - jnp.divide(1, t1_s)) / relaxivity


@jax.jit
def tofts_curve(
    times_s: Float[ArrayLike, " time"],
    input_times_s: Float[ArrayLike, " sample"],
    plasma: Float[ArrayLike, " sample"],
    ktrans: ArrayLike,
    kep: ArrayLike,
    vp: ArrayLike = 0.0,
) -> Float[Array, " time"]:
    """The extended Tofts model, C(t) = vp Cp(t) + Ktrans ∫ Cp(u) exp(-kep (t - u)) du.

    Args:
        times_s: When the tissue's concentration is wanted.
        input_times_s: When the input function was sampled, in rising order.
        plasma: Cp, the concentration in plasma. It is taken as linear between its samples.
        ktrans: The rate of transfer from plasma to tissue.
        kep: The rate of return, which is Ktrans / ve.
        vp: The plasma's share of the volume; 0 gives the plain Tofts model.
    """
    plasma, input_times_s = jnp.asarray(plasma, float), jnp.asarray(input_times_s, float)
    steps = jnp.diff(input_times_s) / SECONDS_PER_MINUTE
    decays = kep * steps
    # Each step's exact weights for a linear input. Short steps use the series, as these cancel.
    is_short = decays < 0.03
    long = jnp.where(is_short, 1.0, decays)
    whole = jnp.where(is_short, 1 - decays / 2 + decays**2 / 6, -jnp.expm1(-long) / long)
    late = jnp.where(is_short, 1 / 2 - decays / 6 + decays**2 / 24, (1 - whole) / long)
    inflows = steps * (late * plasma[1:] + (whole - late) * plasma[:-1])

    def advance(held: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        kept, inflow = step
        return (held * kept + inflow,) * 2

    _, held = jax.lax.scan(advance, jnp.zeros_like(inflows[0]), (jnp.exp(-decays), inflows))
    tissue = ktrans * jnp.pad(held, (1, 0)) + vp * plasma
    return jnp.interp(jnp.asarray(times_s), input_times_s, tissue, left=0.0)
