"""Imitates each provider's API for the scripted model: what it rejects, bills and replies."""
