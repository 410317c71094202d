"""Flash plans: what to do, stored relative to anchors that can be found again."""
