"""Programs that a person types commands into."""
