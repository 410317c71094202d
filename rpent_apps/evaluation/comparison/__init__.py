"""Compares two sweeps on the episodes that both have scored."""

FORMAT_VERSION = 1

COMPARISON = "comparison.json"
COMPARISON_PAGE = "comparison.html"
