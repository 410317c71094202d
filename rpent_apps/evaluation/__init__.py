"""Measures planners: runs and compares sweeps, and checks and diagnoses runs by replay."""
