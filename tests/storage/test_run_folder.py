import pytest

from pca_jax import InputError
from pca_jax.files import atomically, write_text
from pca_jax.running.cache import Cache
from pca_jax.storage.run_folder import claim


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
