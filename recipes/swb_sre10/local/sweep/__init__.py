"""Stages 4 and 5: clustering, then adapting over cluster counts, alphas and subsets."""
