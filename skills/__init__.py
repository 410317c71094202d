"""What any arm can do: motion, perception and grasping."""
