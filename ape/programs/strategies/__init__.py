"""Ways to spend compute on a question: answer it directly, reason first, vote, or verify."""
