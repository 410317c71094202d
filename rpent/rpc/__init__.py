"""Calls between processes, in RPent's two wire formats, and the supervision of those processes.

This package needs only numpy, so that a service can run in an environment of its own.
"""
