"""The command line. Nothing heavy is imported before a command's flags are known to be right."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from absl import flags

from pca_jax.cli.flagfile import expand_flagfiles
from pca_jax.cli.flags import (
    define_group,
    define_settings,
    describe_flags,
    named_recipes,
    parse_flags,
)
from pca_jax.cli.invocation import Invocation
from pca_jax.cli.process import (
    STOPPED,
    STOPPED_STATUS,
    import_for_good,
    outliving_readers,
    prepare_process,
    stopping_on_interrupt,
)
from pca_jax.errors import InputError
from pca_jax.recipes import BUILT_IN
from pca_jax.recipes.options import declarations
from pca_jax.report import MAP_SECONDS
from pca_jax.settings import CohortSettings, PretrainSettings, Settings, StudySettings
from pca_jax.settings.maps import MapChoice, MapSettings

OPTIONS = {
    "data": "A PROSTATEx download folder, a lesion table, or phantom. For pretrain, CIFAR-10.",
    "workdir": "The folder to write to.",
    "model": "A model folder that train or update wrote, or prostatex for the shipped model.",
    "recipe": "The recipe that the model was trained with, as module:function, if it is your own.",
    "evaluation.name": "What the report and its figures call the model.",
    "reuse": "An earlier run or model whose fitted extractors to use; only the head is fitted.",
    "scheduler": "The address of a Dask scheduler; blank to run in this process.",
}
REQUIRED = ("data", "workdir", "model")
HELP = {"--help", "-help", "-h", "--helpfull", "--helpshort"}


class Command(NamedTuple):
    summary: str
    options: tuple[str, ...] = ()  # besides data and workdir
    groups: tuple[tuple[str, Any], ...] = ()  # its settings, each after the prefix of its flags


ALL = ("", Settings())  # and the recipes' own settings with them
COHORT = ("cohort.", CohortSettings())
WITH_MODEL = ("model", "recipe"), (COHORT,)
COMMANDS = {
    "check": Command("Check a cohort; write lesions.csv and check.html.", (), (ALL,)),
    "maps": Command(
        "Compute ADC, high-b DWI and Ktrans from acquired series; write lesions.csv and maps.html.",
        ("scheduler",),
        (("", MapChoice()), ("maps.", MapSettings()), COHORT),
    ),
    "evaluate": Command(
        "Cross-validate a recipe; write report.html.", ("reuse", "scheduler"), (ALL,)
    ),
    "train": Command("Fit a recipe to all lesions; write model/.", ("reuse",), (ALL,)),
    "predict": Command(
        "Score lesions with a model; write predictions.csv and lesions.html.",
        ("model", "recipe", "evaluation.name"),
        (COHORT,),
    ),
    "update": Command("Adapt a model to a site's labelled lesions; write model/.", *WITH_MODEL),
    "extract": Command("Write a model's features to features.csv.", *WITH_MODEL),
    "sweep": Command(
        "Run a study of settings; write trials.csv and best.flags.",
        ("scheduler",),
        (("study.", StudySettings()), ALL),
    ),
    "pretrain": Command(
        "Train the CIFAR-net on CIFAR-10; write cifar10.safetensors.",
        groups=(("", PretrainSettings()),),
    ),
}


@outliving_readers()
def main(arguments: Sequence[str] | None = None) -> int:
    """Run `pca-jax COMMAND FLAGS` and return its exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in HELP:
        print(_overview())
        return 0
    prepare_process()
    try:
        with stopping_on_interrupt():
            if invocation := read_invocation(name, rest):
                import_for_good(f"pca_jax.cli.commands.{name}").run(invocation)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"error: {error}. Mend that, and the same command goes on.", file=sys.stderr)
        return 1
    except UnicodeEncodeError as error:
        print(
            f"error: this locale cannot spell {error.object!r}. Set PYTHONUTF8=1.", file=sys.stderr
        )
        return 1
    except KeyboardInterrupt:
        print(STOPPED, file=sys.stderr)
        return STOPPED_STATUS
    return 0


def read_invocation(name: str, arguments: Sequence[str]) -> Invocation | None:
    """What a command line asks for, or None once it has been given the help that it asked for."""
    if name not in COMMANDS:
        raise InputError(f"There is no command {name!r}. Use one of {', '.join(COMMANDS)}.")
    arguments = list(expand_flagfiles(arguments))
    recipes = named_recipes(arguments)
    if set(recipes) - set(BUILT_IN) and "" not in sys.path:
        sys.path.append("")  # for a recipe's file in the working folder
    values = define_flags(name, recipes)
    if HELP.intersection(arguments):
        print(f"pca-jax {name}: {COMMANDS[name].summary}\n\n{describe_flags(values)}")
        return None
    parse_flags(values, arguments)
    for option in REQUIRED:
        if option in values and not values[option].value:
            raise InputError(f"--{option} is missing. {OPTIONS[option]}")
    return Invocation.from_flags(name, values, recipes)


def define_flags(name: str, recipes: Sequence[str] = ()) -> flags.FlagValues:
    values, command = flags.FlagValues(), COMMANDS[name]
    for option in ("data", "workdir", *command.options):
        flags.DEFINE_string(option, "", OPTIONS[option], flag_values=values)
    flags.DEFINE_boolean("overwrite", False, "Replace another run's results.", flag_values=values)
    if name == "extract":
        text = "Also write every view's features to features.npz."
        flags.DEFINE_boolean("each_view", False, text, flag_values=values)
    if name == "predict":
        text = "About how long to spend on score maps, highest scores first. 0 makes none."
        flags.DEFINE_float("map_seconds", MAP_SECONDS, text, lower_bound=0, flag_values=values)
    if name == "sweep":
        flags.DEFINE_multi_string("vary", [], "", flag_values=values)
        # Set afterwards, as absl appends a line of its own.
        values[
            "vary"
        ].help = "NAME=A,B,C, or NAME=LOW..HIGH in a random search. One for each setting."
    for prefix, defaults in command.groups:
        define_group(values, defaults, prefix)
    own = list(declarations([*recipes, *BUILT_IN]))
    if taken := {flag for flag, _, _ in own} & {*OPTIONS, "overwrite", "vary", "flagfile", "help"}:
        raise InputError(f"--{min(taken)} is a flag of pca-jax. Rename that setting of the recipe.")
    if ALL in command.groups:
        define_settings(values, own)
    elif "model" in values:
        text = "Where the model's pretrained weights are, if they have moved."
        moved = ((k, one._replace(help=text), "") for k, one, _ in own if one.path and one.stored)
        define_settings(values, moved)
    return values


def _overview() -> str:
    commands = "\n".join(f"  {name:9} {command.summary}" for name, command in COMMANDS.items())
    return (
        "Classify prostate MRI lesions as clinically significant or not. For research only.\n\n"
        "usage: pca-jax COMMAND --data=DATA --workdir=DIR [--flagfile=FILE] [--name=value ...]\n\n"
        f"{commands}\n\n"
        "pca-jax COMMAND --help lists a command's flags.\n"
        "Try: pca-jax evaluate --data=phantom --workdir=runs/phantom"
    )
