"""What the commands found, and the formats that it is stored in."""
