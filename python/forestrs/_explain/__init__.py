"""Divides each prediction among the columns."""
