"""Adapters between the one server and other software: planners, XPolicyLab and RL libraries."""

import rpent.moved  # noqa: F401 - makes the released import paths work
