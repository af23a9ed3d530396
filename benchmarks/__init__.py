"""BrainTumorSeg beside its peers: `python -m benchmarks [NAME...]`.

Each module with a function `rows() -> Iterable[Row]` is a benchmark of that name. It imports heavy
packages inside its functions, so that they count towards no other side's memory.
"""
