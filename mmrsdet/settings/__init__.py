"""Configs as plain trees of values: finding their parts, and fitting them to a checkpoint."""
