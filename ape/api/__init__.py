"""The functions that users call; the CLI and the suites call nothing else."""
