"""The dashboard: a local page that shows runs, and is a client of the operator's server."""
