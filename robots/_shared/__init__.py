"""The env side that robots have in common."""
