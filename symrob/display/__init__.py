"""Text, Markdown, LaTeX and plots. This layer knows no mathematics."""
