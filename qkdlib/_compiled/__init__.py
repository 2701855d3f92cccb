"""Compiled training and prediction under TensorFlow, and the batches that feed them."""
