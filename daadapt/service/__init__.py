"""A model in service: naming speakers, and checking that its thresholds still hold."""
