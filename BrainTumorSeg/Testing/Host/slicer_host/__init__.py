"""A stand-in for desktop Slicer: its real scene, logics and `slicer.util`, on PySide6.

It is strict where PythonQt is, so code that passes here uses Qt as Slicer allows.
"""

import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
