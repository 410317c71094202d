"""Moves the hand: straight servoed moves, and routes made of them."""
