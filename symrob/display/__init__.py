"""Text, HTML and plots. This layer knows no mathematics."""
