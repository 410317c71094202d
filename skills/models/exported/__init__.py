"""A policy that `rpent train` exported, run by onnxruntime with no torch."""
