"""The drivers of a real cell: its cameras, and its arms and grippers through franky."""
