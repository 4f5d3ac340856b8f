"""The search loop, racing and statistics."""
