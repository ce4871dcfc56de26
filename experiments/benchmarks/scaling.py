"""Time and memory of the whole method at 330 and 3,300 lesions, each in a new process."""

import resource

from experiments.benchmarks.inputs import PAPERS_LESIONS, phantom, synergy_settings
from experiments.benchmarks.timing import (
    Context,
    Row,
    Timing,
    compare,
    in_new_process,
    peak_gb,
    require,
    time_once,
)
from pca_jax import evaluate

TIME_FACTOR, LIMIT_GB = 12, 8


def run(context: Context) -> list[Row]:
    few = context.size(PAPERS_LESIONS, 12)
    many = context.size(10 * few, 24)
    small, small_usage = in_new_process(time_whole_method, context, few)
    large, large_usage = in_new_process(time_whole_method, context, many)
    large_gb, growth = peak_gb(large_usage), large_usage.ru_utime / small_usage.ru_utime
    memory = f"peak memory {large_gb:.1f} GB, and {peak_gb(small_usage):.1f} GB at {few}"
    return [
        compare(
            f"the whole method, {many:,} lesions",
            f"{TIME_FACTOR} times our time at {few}",
            1,
            large,
            small._replace(seconds=TIME_FACTOR * small.seconds),
            require(large_gb < LIMIT_GB, memory) + f"; {growth:.1f} times the processor time",
        )
    ]


def time_whole_method(context: Context, lesions: int) -> tuple[Timing, resource.struct_rusage]:
    """From crops to the AUC, and all that the process used."""
    cohort, settings = phantom(lesions), synergy_settings(context)
    timing = time_once(lambda: evaluate(cohort, settings).metrics["auc"]["value"])
    return timing, resource.getrusage(resource.RUSAGE_SELF)
