"""A MuJoCo twin of the two arms and their table."""
