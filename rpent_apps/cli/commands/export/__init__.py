"""Package the agent for someone else's evaluation."""
