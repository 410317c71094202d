"""The tools of a guarded robot, under RPent's names."""
