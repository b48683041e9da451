"""NumPy's files: .npy, .npz, and the ways in which people keep vectors in them."""
