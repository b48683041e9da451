"""Detection and clustering metrics, and their plots."""
