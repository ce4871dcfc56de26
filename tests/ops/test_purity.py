from tests.runs import in_new_process


def test_importing_array_code_changes_no_setting_and_brings_no_threads_or_bars():
    code = """if True:
        import importlib, pkgutil, sys, flax, jax, optax
        before = dict(jax.config.values)
        import pca_jax.networks, pca_jax.ops
        for package in (pca_jax.ops, pca_jax.networks):
            for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)
        assert before.items() <= jax.config.values.items()
        assert not {"pca_jax.parallel", "pca_jax.progress"} & set(sys.modules)
    """
    result = in_new_process(code=code)
    assert result.returncode == 0, result.stderr
