"""Clustering of embeddings into pseudo-speakers."""
