"""The model, and how it turns vectors into scores."""
