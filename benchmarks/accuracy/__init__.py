"""The built-in models' scores: `python -m benchmarks.accuracy`."""
