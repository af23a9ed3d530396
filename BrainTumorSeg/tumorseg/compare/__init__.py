"""One labelled cohort under several settings."""
