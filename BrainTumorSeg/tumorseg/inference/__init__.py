"""Windows, mirrors, ensembles, back ends and post-processing."""
