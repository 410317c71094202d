"""Write runs as training data, or the agent for someone else's evaluation."""
