"""Adaptation of a PLDA back end to a new domain."""
