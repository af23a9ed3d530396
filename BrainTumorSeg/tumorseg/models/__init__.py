"""Models as data: descriptions, loaders, catalogue and built-in weights."""
