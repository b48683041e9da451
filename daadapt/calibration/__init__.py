"""Turning scores into log-likelihood ratios, with labels or without."""
