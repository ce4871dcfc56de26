"""Telling a `fold` column of training and test sets from one of folds to cross-validate."""

import re
from collections.abc import Collection

# A set is held out from those before it: validation is tested, unless there is a test set too.
STAGES = (
    "train(ing)?|learn(ing)?|derivation|discovery",
    "dev(el|elopment)?|tun(e|ing)",
    "val(id|idate|idation)?|eval(uation)?",
    "test(ing)?|(hold|held)out|external|(external|independent|temporal)(test|val)[a-z]*",
)
AROUND = r"(internal)?({})(set|data|dataset|cohort|group|split)?\d*"


def held_out_names(names: Collection[str]) -> set[str] | None:
    """The values whose lesions are scored by one model of the others. None to cross-validate."""
    stages = {name: _stage(name) for name in names}
    last = max((stage for stage in stages.values() if stage is not None), default=None)
    if last is None or (last > 0 and set(stages.values()) == {last}):
        return None
    # Beside a training set alone, any other name, such as a hospital's, is a test set.
    return {name for name, stage in stages.items() if stage == (last or None)}


def _stage(name: str) -> int | None:
    word = re.sub(r"[\W_]", "", name.casefold())
    return next((k for k, one in enumerate(STAGES) if re.fullmatch(AROUND.format(one), word)), None)
