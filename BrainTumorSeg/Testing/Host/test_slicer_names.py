"""Desktop Slicer cannot run here, so every name that we use is looked up in its API."""

import ast
import inspect
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

MODULE = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(MODULE / "Testing" / "Scenarios"))

import scenario  # noqa: E402, F401  (starts the host, or skips)

# isort: split
import qt  # noqa: E402
import slicer  # noqa: E402
from PySide6 import QtCore, QtWidgets  # noqa: E402
from slicer_host import application, scripted, widgets  # noqa: E402

PRODUCT = [MODULE / "BrainTumorSeg.py", *sorted((MODULE / "BrainTumorSegLib").rglob("*.py"))]
SOURCES = [*PRODUCT, *sorted((MODULE / "Testing" / "Scenarios").glob("*.py"))]
ADDED_AT_RUN_TIME = {"app", "mrmlScene", "modules", "dicomDatabase", "util"}
STAND_INS = (
    *widgets.STAND_INS,
    application.qSlicerApplication,
    application.qSlicerScriptedLoadableModule,
)


@pytest.fixture(scope="module")
def api(shared):
    return json.loads((shared / "reference" / "slicer-api.json").read_text())


def nodes(kind, paths=SOURCES):
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in paths)
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def used_on(owner):
    return {node.attr for node in nodes(ast.Attribute) if ast.unparse(node.value) == owner}


def members(api, name, *kinds):
    """A class's own and its bases', down to the plain Qt class."""
    if not (entry := api["qt_classes"].get(name)):
        return set()
    own = {member for kind in kinds for member in entry[kind]}
    return own | members(api, entry["base"], *kinds)


def test_every_name_from_slicer_exists(api):
    util = api["python_modules"]["slicer.util"]
    assert used_on("slicer.util") - {*util["functions"], *util["classes"]} == set()
    wrapped_vtk = {name for name in dir(slicer) if name.startswith("vtk")}
    assert used_on("slicer") - wrapped_vtk - ADDED_AT_RUN_TIME - set(api["qt_classes"]) == set()
    kinds = ("properties", "methods", "decorator_methods", "signals")
    known = members(api, "qSlicerApplication", *kinds) | set(dir(QtWidgets.QApplication))
    assert used_on("slicer.app") - known == set()
    assert used_on("database") - members(api, "ctkDICOMDatabase", "methods") == set()
    assert used_on("ctk") - set(api["qt_classes"]) == set()
    assert used_on("qt") - set(vars(qt)) == set()


def test_every_widget_and_property_of_the_form_exists(api):
    form = ElementTree.parse(MODULE / "Resources/UI/BrainTumorSeg.ui")
    for widget in form.iter("widget"):
        kind = widget.get("class")
        base = getattr(QtWidgets, kind if kind[0] == "Q" else api["qt_classes"][kind]["qt_base"])
        names = {found.get("name") for found in widget.findall("property")}
        own = {name for name in names if base.staticMetaObject.indexOfProperty(name) < 0}
        assert own <= members(api, kind, "properties"), widget.get("name")


@pytest.mark.parametrize("stand_in", STAND_INS)
def test_a_stand_in_offers_only_what_python_sees_in_slicer(api, stand_in):
    name = stand_in.__name__
    qt_base = next(base for base in stand_in.__mro__ if base.__module__.startswith("PySide6"))
    assert qt_base.__name__ == api["qt_classes"][name]["qt_base"]
    for member, value in vars(stand_in).items():
        if not (member.startswith("_") or hasattr(qt_base, member)):
            kinds = {QtCore.Property: ["properties"], QtCore.Signal: ["signals"]}.get(
                type(value), ["methods", "decorator_methods"]
            )
            assert member in members(api, name, *kinds)


@pytest.mark.parametrize("module", scripted.MODULES)
def test_a_stand_in_module_has_slicers_names_and_parameters(api, module):
    real = api["python_modules"][module]
    for member in scripted.MODULES[module]:
        if inspect.isclass(member):
            functions = {n: getattr(member, n) for n in vars(member) if not n.startswith("_")}
            known = real["classes"][member.__name__]["methods"]
        else:
            functions, known = {member.__name__: member}, real["functions"]
        for name, function in functions.items():
            assert set(inspect.signature(function).parameters) <= set(known[name]["params"])


def test_no_idiom_that_differs_between_the_bindings():
    imported = {alias.name for node in nodes(ast.Import, PRODUCT) for alias in node.names}
    imported |= {node.module for node in nodes(ast.ImportFrom, PRODUCT)}
    assert not {name.split(".")[0] for name in imported} & {"threading", "concurrent", "PySide6"}
    on_enums = [
        ast.unparse(node)
        for node in nodes((ast.Attribute, ast.BinOp), PRODUCT)
        if ast.unparse(getattr(node, "value", None) or node.left).startswith("qt.Qt.")
    ]
    assert on_enums == []


def test_texts_for_translation_are_literals():
    calls = [call for call in nodes(ast.Call, PRODUCT) if ast.unparse(call.func) == "_"]
    assert len(calls) > 50
    assert [ast.unparse(c) for c in calls if not isinstance(c.args[0], ast.Constant)] == []


def test_the_host_refuses_what_pythonqt_refuses():
    label = qt.QLabel("one")
    label.text = "two"
    assert label.text == "two"
    with pytest.raises(TypeError):
        label.text()
    with pytest.raises(AttributeError):
        label.txet = "three"
    with pytest.raises(ValueError, match="keyword"):
        qt.QLabel(parent=label)
    with pytest.raises(AttributeError):
        slicer.qMRMLSegmentEditorWidget().setUnorderedEffectsVisible(False)
    button = qt.QPushButton()
    with pytest.raises(TypeError):
        button.clicked.connect(lambda checked=True: None)


def test_the_panel_imports_only_what_slicer_ships_and_nothing_heavy_at_start():
    absent = ("torch", "openvino", "nibabel", "jinja2", "tqdm", "safetensors", "monai", "nnunetv2")
    code = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
from slicer_host.application import start
start()
assert not {{"SimpleITK", "scipy"}} & set(sys.modules)
import BrainTumorSeg, qt, slicer
parent = slicer.qMRMLWidget()
parent.setLayout(qt.QVBoxLayout())
BrainTumorSeg.BrainTumorSegWidget(parent).setup()
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
