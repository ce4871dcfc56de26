"""A command's resolved flags, and their record in the run folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from absl.flags import FlagValues

from pca_jax.cli.flagfile import flag_lines
from pca_jax.files import write_text
from pca_jax.recipes import BUILT_IN
from pca_jax.recipes.options import all_values, declarations, override
from pca_jax.settings import Settings
from pca_jax.settings.naming import AnyGroup, flatten, with_changes

# Flags that say where things are, or where and how long they run. They change no score.
PLACES = ("data", "workdir", "model", "reuse", "scheduler", "map_seconds")
INPUTS = ("data", "model", "reuse", "cohort.features", "maps.input_function")
NAMED_INPUTS = {"data": "phantom", "model": "prostatex"}  # words that are never a path


@dataclass(frozen=True)
class Invocation:
    command: str
    flags: dict[str, Any]  # all that the run reads
    given: dict[str, Any]  # those that the user gave
    paths: tuple[str, ...]  # the files and folders that they name
    settings: Settings
    overwrite: bool

    @classmethod
    def from_flags(cls, command: str, values: FlagValues, recipes: Sequence[str] = ()) -> Self:
        declared = {name: one for name, one, _ in declarations([*BUILT_IN, *recipes])}
        paths = []
        for name in (*INPUTS, *(k for k, one in declared.items() if one.path)):
            text = str(values[name].value) if name in values else ""
            if text not in ("", NAMED_INPUTS.get(name)) and Path(text).expanduser().exists():
                paths.append(str(Path(text).expanduser().absolute()))
                values[name].value = paths[-1]
        values["workdir"].value = str(Path(str(values["workdir"].value)).expanduser().absolute())
        flags = {name: values[name].value for name in values}
        given = {name: value for name, value in flags.items() if values[name].present}
        names = {*flatten(Settings()), *declared}
        if "model" in values:  # which brings its own recipe and settings
            names = {name for name in names if name.startswith("cohort.")}
        settings = override(
            Settings(), {k: given[k] for k in given.keys() & names}, recipes=recipes
        )
        read = all_values(settings)
        flags = {
            k: read.get(k) if k in names else v
            for k, v in flags.items()
            if k in read or k not in names
        }
        return cls(command, flags, given, tuple(paths), settings, bool(flags.pop("overwrite")))

    @property
    def workdir(self) -> Path:
        return Path(self.flags["workdir"])

    def group(self, defaults: AnyGroup, prefix: str = "") -> AnyGroup:
        """Settings that only this command has, with the changes that its flags ask for."""
        return with_changes(defaults, self.given, prefix)

    @contextmanager
    def run_folder(self, outputs: Sequence[str], *inputs: Any) -> Iterator[Path]:
        """Claim the workdir for these flags and these inputs' content, and write `run.flags`."""
        from pca_jax.digest import digest  # NumPy would slow --help
        from pca_jax.storage.run_folder import claim

        choices = {name: value for name, value in self.flags.items() if name not in PLACES}
        run = digest(self.command, flag_lines(choices, ""), inputs)
        with claim(self.workdir, [*outputs, "run.flags"], run, self.overwrite, self.paths):
            heading = f"pca-jax {self.command} --flagfile=THIS_FILE repeats this run."
            write_text(self.workdir / "run.flags", flag_lines(self.flags, heading))
            yield self.workdir
