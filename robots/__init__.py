"""One folder for each robot."""

import rpent.moved  # noqa: F401 - makes the released import paths work
