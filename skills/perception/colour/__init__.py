"""Skills for a robot with no depth: they find, take and set down objects by colour images."""
