"""Programs: the ways in which a prompt is run on an example and scored."""
