"""Exploration: an agent tries a task over several sessions, and what it learns is kept."""
