"""Lesion tables: their cells, their columns, and the files that they name."""
