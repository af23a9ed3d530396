"""Slicer's side of BrainTumorSeg: the panel, the scene, and the engine's process."""
