"""Decision problems, preferences, neighbourhoods and thresholds."""
