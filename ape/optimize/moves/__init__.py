"""The kinds of round that edit a user's prompt."""
