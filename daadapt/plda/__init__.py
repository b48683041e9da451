"""The PLDA back end: model, preprocessing, training and scoring."""
