"""The diagram of which lesions were listed, excluded and scored."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from matplotlib.figure import Figure

from pca_jax.data.cohort import Cohort, Exclusion, Lesion
from pca_jax.evaluation.splits import Fold
from pca_jax.plotting import GREY
from pca_jax.report.cohort_tables import counts
from pca_jax.report.exhibits import plain
from pca_jax.wording import counted

MOST_REASONS, LINE_CHARACTERS = 4, 58
WIDTH_INCHES, LINE_INCHES, GAP_INCHES = 6.6, 0.16, 0.3
STEM_INCHES, BRANCH_INCHES = 1.35, 2.6  # from the left edge


def flow_figure(cohort: Cohort, folds: Sequence[Fold]) -> Figure:
    """Boxes down a stem, with the lesions that leave it to the right."""
    boxes = flow_boxes(cohort, folds)
    heights = [LINE_INCHES * (text.count("\n") + 1) + GAP_INCHES for text, _ in boxes]
    figure = Figure((WIDTH_INCHES, sum(heights)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH_INCHES), ylim=(sum(heights), 0))
    axes.set_axis_off()
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": GREY}
    arrow = {"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 5}
    top = above = 0.0
    for (text, leaves), height in zip(boxes, heights, strict=True):
        middle = top + height / 2
        x, side = (BRANCH_INCHES, "left") if leaves else (STEM_INCHES, "center")
        axes.text(x, middle, plain(text), size=9, ha=side, va="center", bbox=frame)
        if leaves:
            axes.annotate("", (x, middle), (STEM_INCHES, middle), arrowprops=arrow)
        else:
            if top:
                tip = x, top + GAP_INCHES / 2
                axes.annotate("", tip, (x, above), arrowprops=arrow, zorder=0)
            above = middle
        top += height
    return figure


def flow_boxes(cohort: Cohort, folds: Sequence[Fold]) -> list[tuple[str, bool]]:
    """Each box's text, and whether its lesions leave the stem."""
    tested = sorted({row for fold in folds for row in fold.test})
    only_trained = cohort.take(sorted(set(range(len(cohort))) - set(tested))).lesions
    boxes = [(_box("Listed", [*cohort.lesions, *cohort.excluded]), False)]
    if cohort.excluded:
        text = _box("Excluded", cohort.excluded).replace("\n", ", ")
        boxes.append(("\n".join([text, *_reasons(cohort.excluded)]), True))
    if only_trained:
        boxes.append((_box("For training only", only_trained), True))
    return [*boxes, (_box("Scored", cohort.take(tested).lesions), False)]


def _box(title: str, lesions: Sequence[Lesion | Exclusion]) -> str:
    count, significant, patients = counts(lesions).values()
    return (
        f"{title}: {counted(count, 'lesion')} of {counted(patients, 'patient')}\n"
        f"{significant:,} significant"
    )


def _reasons(excluded: Sequence[Exclusion]) -> list[str]:
    """Reasons that differ only in a measurement or a quoted name count as one."""
    kinds = Counter(re.sub(r"\b\d+(\.\d+)?\b|\B'[^']*'\B", "…", one.reason) for one in excluded)
    common = kinds.most_common(MOST_REASONS)
    if rest := len(excluded) - sum(count for _, count in common):
        common.append(("other reasons", rest))
    return [
        textwrap.fill(f"• {count:,}: {kind}", LINE_CHARACTERS, subsequent_indent="   ", max_lines=3)
        for kind, count in common
    ]
