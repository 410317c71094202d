"""The service behind `rpent verify`."""

from functools import partial

from robots._shared.franka.replay import replay_in_twin, serve_replay
from robots.franka.backends import BACKENDS
from robots.franka.env_server import TwinCell

replay = partial(replay_in_twin, BACKENDS, TwinCell)

if __name__ == "__main__":
    serve_replay(replay)
