"""The paper's four experiments: what each runs on a task, and the table that it makes."""
