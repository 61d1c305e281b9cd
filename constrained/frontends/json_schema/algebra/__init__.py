"""Intersection, union and complement of sets of JSON values."""
