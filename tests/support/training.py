"""Runs `rpent train` and `rpent play` in this process, so that torch is imported once."""

import yaml

from rpent.rl.tasks import find_task
from rpent_apps.cli import main
from rpent_apps.training.configs import default_config, merged

CALLBACK = ["--external_callback", "tests.support.toy_env.register"]


def train(library, *flags, task="toy", iterations=2):
    words = ["train", "--rl_library", library, "--task", task, "--num_envs", 8, *CALLBACK]
    return main(list(map(str, [*words, "--max_iterations", iterations, *flags])))


def play(*flags):
    return main(list(map(str, ["play", "--num_envs", 4, *CALLBACK, *flags])))


def agent_file(folder, library, changes):
    """The library's default config with these changes."""
    usual = default_config(library, find_task("reach")).model_dump(by_alias=True)
    if "distribution_cfg" in changes.get("actor", {}):
        del usual["actor"]["distribution_cfg"]
    (folder / "own.yaml").write_text(yaml.safe_dump(merged(usual, changes)))
    return folder / "own.yaml"
