import pytest

from pca_jax import InputError
from pca_jax.files import atomically, write_text
from pca_jax.running.cache import Cache
from pca_jax.storage.run_folder import claim, writing


def run(folder, name, overwrite=False, inputs=()):
    with claim(folder, ["out.csv"], name, overwrite, inputs):
        write_text(folder / "out.csv", name)


def test_only_the_same_run_or_overwrite_replaces_an_output(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run(tmp_path, "first")
    run(tmp_path, "first")
    with pytest.raises(InputError, match="--overwrite"):
        run(tmp_path, "second")
    assert (tmp_path / "out.csv").read_text() == "first"
    run(tmp_path, "second", overwrite=True)
    assert [(tmp_path / name).read_text() for name in ("out.csv", "notes.txt")] == [
        "second",
        "mine",
    ]


def test_a_users_edit_and_a_runs_own_input_are_kept(tmp_path):
    run(tmp_path, "first")
    (tmp_path / "out.csv").write_text("edited")
    with pytest.raises(InputError, match="edited since"):
        run(tmp_path, "first")
    with pytest.raises(InputError, match="its own input"):
        run(tmp_path, "second", overwrite=True, inputs=[str(tmp_path / "out.csv")])
    assert (tmp_path / "out.csv").read_text() == "edited"


def test_two_runs_cannot_hold_one_folder(tmp_path):
    with claim(tmp_path, [], "first", False), pytest.raises(InputError, match="Another run"):
        run(tmp_path, "first", overwrite=True)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), atomically(path) as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


def test_a_damaged_cache_entry_is_computed_again(tmp_path):
    cache = Cache(tmp_path)
    cache.put("key", {"a": {"b": 1}})
    assert cache.through("key", dict) == {"a": {"b": 1}}
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-30])
    assert cache.through("key", lambda: {"a": 2}) == {"a": 2}


def draw(folder, run, overwrite=False, names=("roc.svg",)):
    with claim(folder, ["figures"], run, overwrite):
        for name in names:
            write_text(folder / "figures" / name, run)


@pytest.mark.parametrize(("run", "overwrite"), [("first", False), ("second", True)])
def test_files_that_no_run_wrote_always_stay(run, overwrite, tmp_path):
    own = ["figures/mine.png", "figures/old/notes.txt", ".draft-paper.docx", "a/.draft-x", ".lock"]
    for name in own:
        write_text(tmp_path / name, "mine")
    draw(tmp_path, "first", names=["roc.svg", "stale.svg"])
    draw(tmp_path, run, overwrite)
    assert [(tmp_path / name).read_text() for name in own] == ["mine"] * len(own)
    assert (tmp_path / "figures/roc.svg").read_text() == run
    assert (tmp_path / "figures/stale.svg").exists() != overwrite


def test_an_edited_figure_goes_only_with_overwrite(tmp_path):
    draw(tmp_path, "first")
    (figure := tmp_path / "figures/roc.svg").write_text("edited")
    with pytest.raises(InputError, match=r"figures/roc\.svg .* edited since"):
        draw(tmp_path, "first")
    assert figure.read_text() == "edited"
    draw(tmp_path, "first", overwrite=True)
    assert figure.read_text() == "first"


def test_a_users_file_under_an_outputs_name_stays_even_with_overwrite(tmp_path):
    for name, write in [("figures/roc.svg", draw), ("out.csv", run)]:
        write_text(tmp_path / name, "mine")
        with pytest.raises(InputError, match="Move or delete"):
            write(tmp_path, "first", overwrite=True)
        assert (tmp_path / name).read_text() == "mine"


def test_a_folder_of_format_1_gives_up_only_what_its_run_wrote(tmp_path):
    write_text(tmp_path / ".outputs.json", '{"figures": {"run": "old", "content": null}}')
    for name in ("roc.svg", "penalty.png", "mine.svg"):
        write_text(tmp_path / "figures" / name, "old")
    with pytest.raises(InputError, match="--overwrite"):
        draw(tmp_path, "new")
    draw(tmp_path, "new", overwrite=True)
    left = {path.name: path.read_text() for path in (tmp_path / "figures").iterdir()}
    assert left == {"roc.svg": "new", "mine.svg": "old"}


@pytest.mark.parametrize("ledger", [".outputs.json", ".outputs.jsonl"])
@pytest.mark.parametrize("content", ["", "[1", "7", "null"])
def test_a_damaged_ledger_stops_nothing(ledger, content, tmp_path):
    write_text(tmp_path / ledger, content)
    run(tmp_path, "first")
    run(tmp_path, "first")
    assert (tmp_path / "out.csv").read_text() == "first"


def test_an_edit_to_the_package_is_not_served_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("pca_jax.digest.PACKAGE", package := tmp_path / "package")
    found = []
    for name in ("features/a.py", "report/b.py", "features/a.py"):
        write_text(package / name, str(len(found)))
        found.append(int(Cache(tmp_path).through("key", lambda: {"n": len(found)})["n"]))
    assert found == [0, 0, 2]


def test_a_function_in_python_replaces_only_what_it_left_unedited(tmp_path):
    @writing("figures")
    def report(text, folder):
        write_text(folder / "figures/roc.svg", text)

    for text in ("first", "second"):
        report(text, str(tmp_path))
    figure = tmp_path / "figures/roc.svg"
    assert figure.read_text() == "second"
    figure.write_text("edited")
    with pytest.raises(InputError, match=r"figures/roc\.svg.* another folder"):
        report("third", folder=tmp_path)
    assert figure.read_text() == "edited"
    with claim(tmp_path, ["figures"], "a command", overwrite=True):
        report("third", tmp_path)
    assert figure.read_text() == "third"
