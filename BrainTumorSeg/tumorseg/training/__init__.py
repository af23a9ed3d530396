"""Training data, augmentation, loop and recipes."""
