"""Wrappers that fit a `BatchedEnv` to each RL library, named as in `isaaclab_rl`."""
