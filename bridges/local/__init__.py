"""The local planner's parts: from a sentence to clauses, from clauses to goals, and on to calls."""
