"""The code that the robots' env processes have in common."""
