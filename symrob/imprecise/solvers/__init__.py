"""The numerical methods behind the estimators."""
