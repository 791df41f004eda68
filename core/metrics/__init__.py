"""Scores of captions. Private."""
