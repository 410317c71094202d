"""The drivers of a real cell's arms and grippers, through franky."""
