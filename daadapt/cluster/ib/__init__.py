"""The agglomerative information bottleneck (Dey et al. 2016)."""
