"""Analytic functions of one variable, in a normal form that balls can evaluate."""
