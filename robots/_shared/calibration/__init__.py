"""Hand-eye calibration: measures each camera's pose or reads it from files, and checks it."""
