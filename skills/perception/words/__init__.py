"""Finds the things and parts that a phrase names: looks by a model, and relations by geometry."""
