"""The docs' examples run, and their flags and links exist."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments import reference
from experiments.benchmarks.exam import AFFINE, lesion_in, write_exam
from pca_jax.cli.flags import named_recipes, parse_flags
from pca_jax.cli.main import ALL, COMMANDS, define_flags, main
from pca_jax.data.phantom import write_phantom
from pca_jax.data.volume import Volume
from tests.backbones import write_tiny_resnet
from tests.data.outline_writers import save_seg
from tests.runs import SMALL, SMALL_FLAGS, small

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ALIASES = {
    f"python -m experiments.{module}": f"pca-jax {command}"
    for module, command in [("prostatex", "evaluate"), ("sweep", "sweep"), ("pretrain", "pretrain")]
}
PLACEHOLDER = re.compile(r"[=/][A-Z]{3,}|downloads/")  # stands for something of the reader's


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def commands(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    for alias, command in ALIASES.items():
        text = text.replace(alias, command)
    lines = (line.strip() for line in text.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("pca-jax ")]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for seed, name in enumerate(["cohort", "new"]):
        table = write_phantom(folder / name, small(cohort__phantom_seed=seed).cohort)
        table.rename(table.with_name("table.csv"))
    write_tiny_resnet(folder / "resnet")
    return folder


def write_hospital(folder, header):
    shape, rows = (24, 24, 6), [header]
    (folder / "outlines").mkdir(parents=True)
    for number in range(6):
        write_exam(scans := folder / f"scans/{number}", shape, seed=number)
        outline = {"Lesion": Volume(lesion_in(shape).astype(np.uint8), AFFINE)}
        save_seg(folder / f"outlines/{number}.dcm", outline, scans / "t2")
        rows.append(
            f"{number},{number % 2},PZ,{3 + number % 3},scans/{number},outlines/{number}.dcm"
        )
    (folder / "table.csv").write_text("\n".join(rows))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_commands_run_or_with_placeholders_parse(page, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in [*inputs.iterdir(), ROOT / "experiments"]:
        (tmp_path / path.name).symlink_to(path)
    if "hospital/" in page.read_text("utf-8"):
        write_hospital(tmp_path / "hospital", blocks(page, "csv")[0].splitlines()[0])
    for code in (code for code in blocks(page, "python") if code.startswith("# mine.py")):
        (tmp_path / "mine.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "mine", raising=False)
    quick = [flag for name, flag in zip(SMALL, SMALL_FLAGS, strict=True) if "." in name]
    quick += ["--backbone.name=resnet", "--backbone.pixels=32"]
    for name, *flags in commands(page):
        if PLACEHOLDER.search(" ".join(flags)):
            flags = [one for one in flags if "--flagfile" not in one]
            parse_flags(define_flags(name, named_recipes(flags)), flags)
        else:
            assert main([name, *([] if ALL not in COMMANDS[name].groups else quick), *flags]) == 0


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in (code for page in PAGES for code in blocks(page, "python")):
        exec(code, names)
    assert names["prediction"].validation.metrics["auc"]["value"] > 0.6
    assert (tmp_path / "runs/python-study/report.html").exists()
    assert np.abs(names["gradient"]).max() > 0
    assert names["compared"].metrics["auc"]["value"] > 0.6


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_reference_pages_are_current(page):
    assert (ROOT / "docs" / page).read_text("utf-8") == reference.PAGES[page]()


def test_the_api_reference_gives_each_argument():
    for entry in reference.api_page().split("\n## ")[1:]:
        name, signature = re.search(r"`(\w+)\((.*)\)`", entry).groups()
        described = re.findall(r"\w+", " ".join(re.findall(r"^- `(.*?)`", entry, re.M)))
        assert name == "InputError" or set(re.findall(r"(?:^|, )([a-z]\w*)", signature)) <= {
            *described
        }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
