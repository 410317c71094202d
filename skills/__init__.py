"""What any arm can do: perception, motion, manipulation, plans, policies, and their tools."""

import rpent.moved  # noqa: F401 - makes the released import paths work
