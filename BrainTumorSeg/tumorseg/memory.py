"""Keeps a process that serves many studies from growing."""

import ctypes
import gc
import sys


def return_memory() -> None:
    """glibc keeps what was freed, so the heap would creep up with each study of a new shape."""
    gc.collect(1)
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
