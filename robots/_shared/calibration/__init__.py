"""Hand-eye calibration: reads each camera's pose from files, and checks it against the arms."""
