"""Asking a model for candidate instructions."""
