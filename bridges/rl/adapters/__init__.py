"""Fit a `BatchedEnv`, ours or Isaac Lab's, to each library. The names are `isaaclab_rl`'s."""
