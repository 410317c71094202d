"""Drives each library's own PPO. A module here has one class, `Learner`."""
