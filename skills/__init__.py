"""What any arm can do: motion, perception and grasping."""

import rpent.moved  # noqa: F401 - makes the released import paths work
