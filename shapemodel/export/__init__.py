"""Result directories and tables."""
