"""Serve a model, or try a policy by hand."""
