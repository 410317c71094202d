"""Hand-eye calibration: where each camera is, as files state it and as the arms confirm it."""
