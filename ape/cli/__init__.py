"""The `ape` command: parsing and printing only."""
