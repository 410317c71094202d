"""Trained policies as tools: `--skill NAME=FILE`."""
