"""Parsing of CSV files and spreadsheets."""
