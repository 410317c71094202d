"""Looking at runs: the dashboard and the static reports."""
