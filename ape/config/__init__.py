"""Validated settings, shared by YAML files, flags and keywords."""
