"""The symbolic route: closed forms by rule, by cases where parameters are free."""
