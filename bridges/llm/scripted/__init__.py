"""The scripted endpoint's side of each provider: what it rejects, bills and replies."""
