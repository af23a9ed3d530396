"""What Slicer's build and its catalogue need of the files."""

import json
import re
import tomllib
from xml.etree import ElementTree

import pytest
from cmake_lists import CMAKE, MODULE, files_on_disk, list_pattern
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REPOSITORY = MODULE.parent
CONTROLS = ("QPushButton", "QComboBox", "QCheckBox", "QTableWidget", "ctkCollapsibleButton")


@pytest.mark.parametrize(("variable", "names"), files_on_disk().items(), ids=["scripts", "others"])
def test_cmake_lists_the_files_on_disk(variable, names):
    listed = list_pattern(variable).search(CMAKE.read_text())[0].split()
    assert listed == names, "run: python BrainTumorSeg/Testing/Host/cmake_lists.py"


def test_slicer_finds_one_module_and_its_icon():
    assert [path.name for path in MODULE.glob("*.py")] == ["BrainTumorSeg.py"]
    assert not (MODULE / "BrainTumorSeg.py").read_text().startswith("#!")
    assert (MODULE / "Resources/Icons/BrainTumorSeg.svg").is_file()


def test_the_catalogue_entry_fits_the_schema_and_names_files_that_exist():
    entry = json.loads((REPOSITORY / "BrainTumorSeg.json").read_text())
    required = {"$schema", "category", "scm_url"}
    optional = {"scm_revision", "build_dependencies", "build_subdirectory", "enabled", "tier"}
    assert required <= set(entry) <= required | optional
    pictures = re.findall(r'/raw/main/([^"]+)', (REPOSITORY / "CMakeLists.txt").read_text())
    assert [(REPOSITORY / picture).is_file() for picture in pictures] == [True, True]


def test_each_control_has_a_tooltip_and_each_text_is_translatable():
    form = ElementTree.parse(MODULE / "Resources/UI/BrainTumorSeg.ui")
    controls = [widget for widget in form.iter("widget") if widget.get("class") in CONTROLS]
    bare = [w.get("name") for w in controls if not w.findtext("property[@name='toolTip']/string")]
    assert len(controls) > 30
    assert bare == []
    assert [text.text for text in form.iter("string") if text.get("notr")] == []


def test_the_pins_meet_what_the_engine_requires():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needed = map(Requirement, [*project["dependencies"], *extras["published"], *extras["bet"]])
    lines = (MODULE / "Resources/requirements.txt").read_text().splitlines()
    pins = dict(line.split(" ;")[0].split("==") for line in lines if not line.startswith("#"))
    pinned = {need: pins.get(canonicalize_name(need.name)) for need in needed}
    assert [str(need) for need, pin in pinned.items() if not pin or pin not in need.specifier] == []
