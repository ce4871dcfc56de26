"""Recipes of one's own, each complete in one short file."""
