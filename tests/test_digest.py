"""Every edit that can change a stage's result changes its key, and no other does."""

import importlib
import re
import sys

import pytest

from pca_jax.digest import digest, stage_digest, users_code_digest
from tests.runs import in_new_process

HEADER = """
import collections, dataclasses, functools, logging, re, typing
import jax, numpy as np, pandas as pd
from flax import linen, nnx
"""
# Each has a function `stage`, and is edited by putting 1 or 2 in place of N.
EDITS = {
    "closure": "def make(k): return lambda: k\nstage = make(N)",
    "global": "K = {'a': [N]}\ndef stage(): return K",
    "the order of a dict": "K = dict([('a', 0), ('b', 0)][::3 - 2 * N])\ndef stage(): return [*K]",
    "a choice of lambdas": "F = lambda: 1, lambda: 2\nf = F[N - 1]\ndef stage(): return F, f",
    "a function's attribute": "def f(): pass\nf.k = N\ndef stage(): return f.k",
    "a class inside": "K = N\ndef stage():\n class C: k = K",
    "an inherited method": "class A:\n def f(self): return N\nclass B(A): pass\nstage = B().f",
    "a cached property": "class A:\n @functools.cached_property\n def f(s): return N\nstage = A()",
    "a named tuple": "class A(typing.NamedTuple):\n k: int\n def f(s): return N\nstage = A(0)",
    "slots": "class A: __slots__ = 'k',\nstage = A()\nstage.k = N",
    "a bound built-in": "stage = {0: N}.get",
    "a generator": "stage = np.random.default_rng(N)",
    "a long table": "stage = pd.DataFrame({'a': ['x'] * 99, 'b': [0] * 50 + [N] + [0] * 48})",
    "a partial": "stage = functools.partial(np.percentile, q=N)",
    "jit": "stage = jax.jit(lambda x: x * N)",
    "a key": "stage = jax.random.key(N)",
    "a gradient": "stage = jax.custom_vjp(lambda x: x)\nstage.defvjp(abs, lambda _, g: g * N)",
    "linen": "class stage(linen.Module):\n @linen.compact\n def __call__(s, x): return x * N",
    "a part of an NNX module": "class A(nnx.Module):\n def __call__(s, x): return x * N\n"
    "stage = nnx.split(nnx.Sequential(A(), nnx.Linear(1, 1, rngs=nnx.Rngs(0))))",
    "a logger beside it": "log = logging.getLogger('a')\ndef stage(): log.info(N)",
    "a helper module": "from . import helper\ndef stage(): return helper.f()",
    "a relative import inside": "def stage():\n from .helper import f",
    "a module imported inside": "def stage():\n from own import helper",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (folder := tmp_path / "own").mkdir()
    (folder / "__init__.py").touch()

    def forget():
        for name in ("own", "own.main", "own.helper"):
            sys.modules.pop(name, None)

    def load(text, number=1):
        forget()
        (folder / "helper.py").write_text(f"def f(): return {number}")
        (folder / "main.py").write_text(HEADER + re.sub(r"\bN\b", str(number), text))
        return importlib.import_module("own.main").stage

    yield load
    forget()


@pytest.mark.parametrize("text", EDITS.values(), ids=EDITS)
def test_an_edit_changes_the_key(text, load):
    first, again, edited = (stage_digest(load(text, number)) for number in (1, 1, 2))
    assert first == again != edited


def test_only_the_settings_that_a_stage_reads_count(load):
    text = "@dataclasses.dataclass\nclass S: a: int; b: int\ns = S(0, N)\ndef stage(): return s.a"
    assert stage_digest(load(text, 1)) == stage_digest(load(text, 2))


def test_a_table_that_a_stage_reads_counts_and_its_log_does_not(load, tmp_path):
    stage = load(f"def stage(): return {str(tmp_path / 'a.csv')!r}, {str(tmp_path / 'a.log')!r}")
    keys = []
    for name in ("a.csv", "a.log", "a.csv"):
        (tmp_path / name).write_text("x" * len(keys))
        keys.append(stage_digest(stage))
    assert keys[0] == keys[1] != keys[2]


def test_data_is_the_same_in_any_order_of_keys():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1}) != digest({"a": 2, "b": 1})


def test_what_code_computes_is_told_from_how_it_is_written(load):
    text = "K = 3\ndef stage(x):\n y = np.abs(x)\n return y * K"
    harmless = 'def new(): pass\nK = 3.0\ndef stage(a):\n "Doc."\n b = np.abs(\n a)\n return b * K'
    edits = [text.replace(*one) for one in [("3", "4"), ("*", "+"), ("abs", "exp"), ("y *", "x *")]]
    first, same, *others = (users_code_digest(load(one)) for one in (text, harmless, *edits))
    assert first == same
    assert first not in others


def test_keys_are_the_same_in_another_process():
    code = """if True:
        from pca_jax.running.method import Method
        from tests.runs import small
        names = "forest", "network3d", "end_to_end"
        examples = [f"experiments.examples.{name}:recipe" for name in names]
        for recipe in ("default", "squares", "synergy", *examples):
            print(Method.of(small(recipe=recipe))[2:])
    """
    first, second = (in_new_process(code=code) for _ in range(2))
    assert first.returncode == 0, first.stderr
    assert first.stdout == second.stdout
