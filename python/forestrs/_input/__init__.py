"""Turns any table into the core's cells, and the core's answers back into users' values."""
