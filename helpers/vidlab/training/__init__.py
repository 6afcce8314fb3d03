"""Training by gradient descent: the loop, the augmentation, and which weights to train."""
