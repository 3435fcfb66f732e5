"""Importing this module registers everything with MMDetection."""
