"""Flash Mode: runs a stored plan, with perception saying where each step goes."""
