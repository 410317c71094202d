"""Grasps objects, sets them down and passes them between hands."""
