"""Proposers: the sources of new candidates."""
