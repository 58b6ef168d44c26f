"""Families that are given by a few numbers, and whose overfitting is known exactly."""
