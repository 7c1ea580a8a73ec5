"""The ball route: any number of digits, in ball arithmetic."""
