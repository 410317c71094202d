"""The safety layer between commands and a rig, and the limits that it enforces."""
