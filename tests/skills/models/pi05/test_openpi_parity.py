"""Our Pi0.5 and our websocket client against openpi itself. `make openpi-parity` prints figures."""

import contextlib
import json
import os
import socket
import subprocess
import time

import numpy as np
import pytest

from rpent.errors import Fault
from rpent.rpc.service import attach
from skills.models.openpi import OpenPiPolicy
from skills.models.pi05.embodiments import DUAL_FRANKA, LIBERO
from tests.support import pi05
from tests.support.netns import loopback_only
from tests.support.processes import PATIENCE_S, ROOT

PYTHON = ROOT / ".venvs/openpi/bin/python"
PORT = 8000
# Parts of RLinf end other processes when they are imported.
OWN_PIDS = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
CASES = [
    ((224, 224), pi05.INSTRUCTION),
    ((256, 256), " Put the black_bowl\nin the basket. "),
    ((480, 640), "hand the green bowl to the left arm"),
    ((301, 97), "把碗放进篮子"),
]

pytestmark = [
    pytest.mark.slow,
    # On a busy machine, importing JAX, torch and openpi takes minutes.
    pytest.mark.timeout(1800),
    pytest.mark.skipif(not PYTHON.exists(), reason="run `make openpi-parity` to install openpi"),
]


@contextlib.contextmanager
def openpi_server(embodiment, folder):
    name = embodiment.contract.embodiment
    checkpoint = pi05.openpi_checkpoint(folder / "checkpoint", name)
    pi05.write_tokenizer(folder / "big_vision/paligemma_tokenizer.model")
    command = [
        *OWN_PIDS,
        PYTHON,
        "-P",
        ROOT / "tests/support/openpi_server.py",
        embodiment.config_name,
    ]
    command += [checkpoint, pi05.REPO_IDS[name], str(PORT), folder / "shapes.json"]
    variables = {"HOME": folder, "OPENPI_DATA_HOME": folder, "TORCHDYNAMO_DISABLE": "1"}
    variables |= {"PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"}

    def listens():
        assert server.poll() is None, (folder / "openpi.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    with (
        (folder / "openpi.log").open("w") as log,
        subprocess.Popen(command, env=variables, stdout=log, stderr=log) as server,
    ):
        try:
            while not listens():
                time.sleep(0.5)
            yield OpenPiPolicy(f"ws://127.0.0.1:{PORT}", embodiment.contract, PATIENCE_S)
        finally:
            server.kill()


def compare(embodiment, ours, theirs):
    def mine(seen, noise):
        options = {"noise": noise[None]}
        return ours.call("vla.predict", pi05.batch(seen), options, timeout_s=PATIENCE_S)[0]

    name = embodiment.contract.embodiment
    for seed, (size, instruction) in enumerate(CASES):
        seen = pi05.observation(name, seed, size, instruction)
        noise = pi05.noise(embodiment.horizon, seed)
        wanted = theirs.infer(seen | {"noise": noise}, PATIENCE_S)[: embodiment.steps]
        turned = seen | {"main_images": seen["main_images"][::-1, ::-1]}
        reworded = seen | {"task_descriptions": f"{instruction} now"}
        same, other_image, other_words = (
            np.abs(mine(one, noise) - wanted).max() for one in (seen, turned, reworded)
        )
        print(
            f"\n{name} {size[1]}x{size[0]}: differs from openpi by {same:.1e}; with one image "
            f"turned, {other_image:.1e}; with one more word, {other_words:.1e}",
            end="",
        )
        assert same < 5e-5
        assert min(other_image, other_words) > 10 * same


def settings(config):
    """The stock config gives its vision tower a `vocab_size`, which nothing reads."""
    return {
        key: settings(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if key not in ("dtype", "_name_or_path", "vocab_size")
    }


def check_full_size(shapes_file):
    """With no memory behind the tensors, our loader takes those of openpi's full-size model."""
    import torch
    from transformers import PI05Config

    from skills.models.pi05.weights import network_from

    shapes = json.loads(shapes_file.read_text())
    weights = {key: torch.zeros(()).expand(shape) for key, shape in shapes.items()}
    network = network_from(weights, 50, shapes_file)
    assert settings(network.config.to_dict()) == settings(PI05Config().to_dict())
    print(f"\nfull size: {len(shapes)} tensors, {network.num_parameters():,} parameters")


@pytest.mark.parametrize("embodiment", [LIBERO, DUAL_FRANKA], ids=lambda one: one.config_name)
def test_the_same_inputs_give_the_same_actions(embodiment, tmp_path):
    flags = ["--embodiment", embodiment.config_name, "--model-path", tmp_path / "checkpoint"]
    with (
        loopback_only(),
        openpi_server(embodiment, tmp_path) as theirs,
        pi05.pi05_server(*flags) as address,
    ):
        compare(embodiment, attach("vla", address), theirs)

        name = embodiment.contract.embodiment
        seen = pi05.observation(name, size=(480, 640))
        chunk = theirs.infer(seen | {"noise": pi05.noise(embodiment.horizon)}, PATIENCE_S)
        last = chunk[embodiment.steps - 1]
        np.testing.assert_allclose(last, pi05.LAST_ACTION_FROM_OPENPI[name], atol=5e-5)
        with pytest.raises(Fault, match="KeyError: 'observation/image'"):
            theirs.infer({key: seen[key] for key in seen if key != "main_images"}, PATIENCE_S)
        assert len(embodiment.contract.chunk(theirs.infer(seen, PATIENCE_S))) == embodiment.horizon
        theirs.close()
    check_full_size(tmp_path / "shapes.json")
