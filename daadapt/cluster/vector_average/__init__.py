"""Linkage by the score of mean vectors."""
