"""Unsupervised domain adaptation of PLDA speaker-verification back ends."""

__version__ = "0.1.0"
