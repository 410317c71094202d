"""Pi0.5 on torch and transformers, from openpi's and RLinf's checkpoints."""
