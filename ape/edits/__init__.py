"""A user's prompt as lines and sentences, and the edits that can be made to it."""
