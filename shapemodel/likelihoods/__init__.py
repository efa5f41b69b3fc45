"""Observations of a shape, and the likelihood terms to which they are bound for a fit."""
