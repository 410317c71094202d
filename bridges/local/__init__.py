"""The local planner: it turns a sentence into clauses, those into goals, and those into calls."""
