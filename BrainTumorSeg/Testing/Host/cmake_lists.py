"""Rewrites the module's CMake lists from the files on disk."""

import re
from pathlib import Path

MODULE = Path(__file__).resolve().parents[2]
CMAKE = MODULE / "CMakeLists.txt"


def files_on_disk():
    folders = ("BrainTumorSegLib", "Resources", "tumorseg")
    paths = [*MODULE.glob("*.py"), *(p for name in folders for p in (MODULE / name).rglob("*"))]
    names = [path.relative_to(MODULE).as_posix() for path in paths if path.is_file()]
    names = sorted(name for name in names if not re.search(r"__pycache__|/\.", name))
    return {
        "MODULE_PYTHON_SCRIPTS": [name for name in names if name.endswith(".py")],
        "MODULE_PYTHON_RESOURCES": [name for name in names if not name.endswith(".py")],
    }


def list_pattern(variable):
    return re.compile(rf"(?<=set\({variable}\n)[^)]*")


if __name__ == "__main__":
    text = CMAKE.read_text()
    for variable, names in files_on_disk().items():
        text = list_pattern(variable).sub("".join(f"  {name}\n" for name in names) + "  ", text)
    CMAKE.write_text(text)
