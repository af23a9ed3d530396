"""Makes the engine's environment, on a computer that has no Python but Slicer's."""

import platform
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from slicer.i18n import tr as _

from BrainTumorSegLib import interpreter
from BrainTumorSegLib.interpreter import Interpreter, engine_home
from BrainTumorSegLib.jobs import Job, JobError, Status
from BrainTumorSegLib.process import Process

UV = "uv==0.14.1"
PYTHON = "3.12"
"""Slicer's, so that one list of pins serves both set-ups. For 3.14, pyjpegls has no wheel."""
CHECK = "import torch, openvino, tumorseg.pipeline"
CPU_GB, NVIDIA_GB = 2.5, 7.0
"""Roughly what the installed engine takes on disk."""
WINDOWS = sys.platform == "win32"


def on_apple_silicon() -> bool:
    """The kernel's name tells, even to an Intel build of Slicer that runs under Rosetta."""
    return sys.platform == "darwin" and "ARM64" in platform.version()


def plan() -> str:
    """What `install` downloads and where it puts it, for the user to agree to."""
    return _(
        "This downloads the installer uv and the engine's packages from PyPI, Python {python} "
        "from Astral's builds, and PyTorch from pytorch.org: about 0.6 GB, or 3.5 GB with an "
        "NVIDIA graphics card.\n\nThey go to {folder}\n\n"
        "Slicer's own Python is not changed, and no patient data is sent."
    ).format(python=PYTHON, folder=engine_home())


def install(wheels: Path | None = None) -> Job[None]:
    """From the internet, or from a folder of wheels. A working engine stays until the end."""
    if sys.platform == "darwin" and not on_apple_silicon():
        raise JobError(_("The engine needs PyTorch, which is no longer made for Intel Macs."))
    engine_home().mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="env", dir=engine_home()))
    try:
        made = yield from _measured(
            _from_wheels(folder, wheels) if wheels else _from_internet(folder)
        )
        yield from _run(Status(_("Checking the engine"), 0.9), made.command(CHECK))
    except BaseException:
        # The download cache stays, so that the next attempt goes on where this one ended.
        shutil.rmtree(folder, ignore_errors=True)
        raise
    interpreter.record_interpreter(made)
    interpreter.name_python("")
    for leftover in {*engine_home().glob("env*"), engine_home() / "cache"} - {folder}:
        shutil.rmtree(leftover, ignore_errors=True)


def adopt(python: Path) -> Job[None]:
    """Use an interpreter that the user made, once it has shown that it can run the engine."""
    yield from _run(Status(_("Checking the engine"), 0), Interpreter(str(python)).command(CHECK))
    interpreter.name_python(str(python))


def _measured(job: Job[Interpreter]) -> Job[Interpreter]:
    """Neither pip nor uv reports a share done, so progress is read off the disk's free space."""
    expected = 1e9 * (NVIDIA_GB if shutil.which("nvidia-smi") else CPU_GB)
    free = shutil.disk_usage(engine_home()).free
    with closing(job):
        while True:
            try:
                status = next(job)
            except StopIteration as end:
                return end.value
            written = free - shutil.disk_usage(engine_home()).free
            yield status._replace(fraction=min(max(written / expected, status.fraction), 0.9))


def _from_internet(folder: Path) -> Job[Interpreter]:
    native = ["--platform", "macosx_11_0_arm64"] if on_apple_silicon() else []
    yield from _run(Status(_("Downloading uv"), 0), [*_pip(folder / "uv"), *native, UV])
    uv = next((folder / "uv").rglob("uv.exe" if WINDOWS else "bin/uv"))
    settings = {
        "UV_CACHE_DIR": str(engine_home() / "cache"),
        "UV_PYTHON_INSTALL_DIR": str(folder / "python"),
        "UV_SYSTEM_CERTS": "1",
    }
    request = f"cpython-{PYTHON}-macos-aarch64-none" if on_apple_silicon() else PYTHON
    venv = folder / "venv"
    yield from _run(
        Status(_("Downloading Python"), 0.02),
        [uv, "venv", *python_options(request), venv],
        settings,
    )
    python = venv / ("Scripts/python.exe" if WINDOWS else "bin/python")
    # "auto" takes the build of torch that suits the graphics driver, or else the one for CPUs.
    options = ["--torch-backend", "auto", "--compile-bytecode", "-r", interpreter.REQUIREMENTS]
    yield from _run(
        Status(_("Installing packages"), 0.05),
        [uv, "pip", "install", "--python", python, *options],
        settings,
    )
    return Interpreter(str(python))


def python_options(request: str) -> list[str]:
    """A Python of our own: one that happens to be installed may be removed or upgraded."""
    return ["--no-project", "--managed-python", "--python", request]


def _from_wheels(folder: Path, wheels: Path) -> Job[Interpreter]:
    """No Python can be fetched, so Slicer's own runs the engine, with packages kept apart."""
    source = ["--no-index", "--find-links", wheels, "-r", interpreter.REQUIREMENTS]
    yield from _run(Status(_("Installing packages"), 0), [*_pip(folder), *source])
    return Interpreter(_slicer_python(), str(folder))


def _slicer_python() -> str:
    return shutil.which("PythonSlicer") or sys.executable


def _pip(target: Path) -> list[str | Path]:
    options = ["--disable-pip-version-check", "--no-input", "--only-binary", ":all:"]
    return [_slicer_python(), "-m", "pip", "install", *options, "--target", target]


def _run(status: Status, command: list, environment: Mapping[str, str] | None = None) -> Job[None]:
    process = Process(command, environment or {})
    try:
        while process.exit_status is None:
            detail = "".join(process.log()[-1:]).strip()[:60]
            yield status._replace(stage=f"{status.stage}\n{detail}".strip())
        if process.exit_status:
            failed = _("{stage} failed.").format(stage=status.stage)
            raise JobError("\n".join([failed, *process.log()]))
    finally:
        process.end()
