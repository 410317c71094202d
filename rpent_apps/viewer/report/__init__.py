"""Pages and videos, made afterwards from what a run recorded."""
