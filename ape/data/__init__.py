"""Reading users' examples and splitting them."""
