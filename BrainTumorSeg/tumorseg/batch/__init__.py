"""Segment a whole cohort, on this machine or on a cluster."""
