"""Reads the files that users write, within size limits, and words their mistakes."""
