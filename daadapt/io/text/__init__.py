"""Text tables and JSON."""
