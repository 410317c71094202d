"""Measuring planners: sweeps, and the check of their records by replay."""
