"""pca-jax pretrain"""

from dataclasses import asdict
from pathlib import Path

from flax.serialization import from_state_dict, to_state_dict

from pca_jax.cli.invocation import Invocation
from pca_jax.data.cifar import Images, read_cifar
from pca_jax.files import write_json
from pca_jax.networks.pretraining import accuracy, pretrain_epoch, start_pretraining
from pca_jax.networks.training import Params
from pca_jax.progress import say, track
from pca_jax.recipes.synergy.pretrained import SHIPPED_WEIGHTS, write_weights
from pca_jax.settings import PretrainSettings
from pca_jax.storage.arrays import load_arrays, save_arrays


def run(invocation: Invocation) -> None:
    train, test = read_cifar(Path(invocation.flags["data"]))
    outputs = [SHIPPED_WEIGHTS.name, "metrics.json", "checkpoint"]
    with invocation.run_folder(outputs, train, test) as folder:
        params = _pretrain(train, invocation.group(PretrainSettings()), folder / "checkpoint")
        write_weights(folder / SHIPPED_WEIGHTS.name, params)
        score = accuracy(params, test.pixels, test.labels)
        write_json(folder / "metrics.json", {"test_accuracy": score})
    print(f"Test accuracy {score:.1%}\nWeights: {folder / SHIPPED_WEIGHTS.name}")


def _pretrain(train: Images, settings: PretrainSettings, checkpoint: Path) -> Params:
    """Save a checkpoint after every epoch, and start from the last one."""
    state, done = start_pretraining(settings.seed), 0
    if checkpoint.exists():
        saved = load_arrays(checkpoint)
        state, done = from_state_dict(state, saved["state"]), int(saved["epochs"])
        say(f"Resuming after epoch {done}.")
    for epoch in track(range(done, settings.epochs), "pre-training"):
        state = pretrain_epoch(state, epoch, train.pixels, train.labels, **asdict(settings))
        save_arrays(checkpoint, {"state": to_state_dict(state), "epochs": epoch + 1})
    return state.params
