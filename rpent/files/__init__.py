"""Reads the files that users write, within size limits, and explains their mistakes."""
