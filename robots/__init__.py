"""One folder for each robot."""
