"""Turning a prompt and an example into a score."""
