"""Oriented boxes, and the detector that predicts them."""
