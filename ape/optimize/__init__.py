"""The search: its rounds, the race, its use of the budget, and the held-out test."""
