"""Measures a model: on new rows, out of bag, or by cross-validation."""
