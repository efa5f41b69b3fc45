"""Correspondence of curves by minimum description length."""
