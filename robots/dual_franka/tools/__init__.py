"""The tools that are the dual Franka's own, under RPent's names."""
