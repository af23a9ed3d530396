"""Stand-ins for `slicer.ScriptedLoadableModule`, `slicer.i18n` and `SampleData`."""

import types
import unittest

import slicer
from PySide6 import QtCore


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent=None):
        self.parent = parent
        self.layout = parent.layout()

    def setup(self):
        """Slicer adds its developer's section here."""

    def cleanup(self):
        """Slicer calls this when it unloads the module."""


class ScriptedLoadableModuleLogic:
    def __init__(self, parent=None):
        self.moduleName = type(self).__name__.removesuffix("Logic")


class ScriptedLoadableModuleTest(unittest.TestCase):
    pass


def tr(text):
    return QtCore.QCoreApplication.translate("BrainTumorSeg", text)


def translate(context, text):
    return QtCore.QCoreApplication.translate(context, text)


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        category="Custom",
        sampleName=None,
        uris=None,
        fileNames=None,
        nodeNames=None,
        thumbnailFileName=None,
        loadFileTypes=None,
        loadFileProperties=None,
        checksums=None,
    ):
        source = types.SimpleNamespace(**locals())
        slicer.modules.sampleDataSources = {category: [source]}


MODULES = {
    "slicer.ScriptedLoadableModule": (
        ScriptedLoadableModule,
        ScriptedLoadableModuleWidget,
        ScriptedLoadableModuleLogic,
        ScriptedLoadableModuleTest,
    ),
    "slicer.i18n": (tr, translate),
    "SampleData": (SampleDataLogic,),
}
