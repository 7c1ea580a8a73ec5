"""The least and the greatest mean loss over the data that the observations allow."""
