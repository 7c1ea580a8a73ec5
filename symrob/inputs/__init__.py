"""The one gate: all that users give is checked here, and what is not understood is refused."""
