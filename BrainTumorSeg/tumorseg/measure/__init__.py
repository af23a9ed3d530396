"""Regions, label conventions, volumes, lesions and scores."""
