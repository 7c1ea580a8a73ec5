"""What a function does next to an infinite or singular end, with explicit error bounds."""
