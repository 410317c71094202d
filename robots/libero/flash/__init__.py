"""The Flash plans that ship for LIBERO, and the command that makes more."""
