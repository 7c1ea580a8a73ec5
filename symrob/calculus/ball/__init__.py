"""The numeric route: any number of digits, in ball arithmetic."""
