"""Thin launchers and adapters around the one server: the command line and the planners."""
