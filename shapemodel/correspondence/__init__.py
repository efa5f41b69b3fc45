"""Point correspondence of curves and surfaces, within a set and for new specimens."""
