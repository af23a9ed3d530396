"""A synthetic head, to try the whole pipeline without a patient's images."""
