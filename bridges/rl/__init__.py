"""Adapters between a batched env and each RL library."""
