"""The scene model: what every depth view so far says of space, things and their parts."""
