"""Values and references to nodes that are saved with the scene."""

import json
from typing import Any

import slicer

Node = Any
"""An MRML node. Slicer's classes carry no types."""
KIND = "vtkMRMLScriptedModuleNode"
FORMAT = "BrainTumorSeg.Format"
SETTINGS, RESULT = "settings-1", "result-1"


class Record:
    def __init__(self, node: Node) -> None:
        self.node = node

    @classmethod
    def settings(cls) -> "Record":
        """The scene's one record of the chosen study and options."""
        node = slicer.mrmlScene.GetSingletonNode("BrainTumorSeg", KIND)
        return cls(node) if node else cls.create(SETTINGS, singleton_tag="BrainTumorSeg")

    @classmethod
    def create(cls, format_name: str, singleton_tag: str | None = None) -> "Record":
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetName("BrainTumorSeg")
        node.SetAttribute(FORMAT, format_name)
        node.SetSingletonTag(singleton_tag)
        return cls(slicer.mrmlScene.AddNode(node))

    @classmethod
    def results(cls) -> list["Record"]:
        nodes = slicer.util.getNodesByClass(KIND)
        return [cls(node) for node in nodes if node.GetAttribute(FORMAT) == RESULT]

    def get(self, name: str, default: Any = None) -> Any:
        text = self.node.GetParameter(name)
        value = json.loads(text) if text else None
        return default if value is None else value

    def set(self, **values: Any) -> None:
        for name, value in values.items():
            self.node.SetParameter(name, json.dumps(value))

    def linked(self, role: str) -> Node:
        return self.node.GetNodeReference(role)

    def link(self, role: str, node: Node) -> None:
        self.node.SetNodeReferenceID(role, node and node.GetID())
