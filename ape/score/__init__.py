"""Reading the answer in a reply, and grading it."""
