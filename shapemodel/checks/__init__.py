"""Conversion and validation of user arguments."""
