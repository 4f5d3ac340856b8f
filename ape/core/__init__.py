"""Value types, prompt rendering and errors. Imports nothing else of APE."""
