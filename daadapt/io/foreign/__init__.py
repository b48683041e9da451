"""Other toolkits' models and layouts."""
