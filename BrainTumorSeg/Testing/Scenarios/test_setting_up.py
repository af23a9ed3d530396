"""The engine's set-up, with one tiny package in place of torch and the rest."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

from scenario import PYTHON, Scenario, is_alive, slow

# isort: split
from BrainTumorSegLib import installer, interpreter, process
from BrainTumorSegLib.interpreter import engine_home, find_interpreter
from BrainTumorSegLib.jobs import finish


def write_wheel(folder, code=""):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / "tiny_engine_part-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny_engine_part.py", code)
        info = "tiny_engine_part-1.dist-info"
        wheel.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: tiny-engine-part\nVersion: 1"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        wheel.writestr(f"{info}/RECORD", "")
    return folder


class SettingUp(Scenario):
    def setUp(self):
        super().setUp()
        self.real_pins = interpreter.REQUIREMENTS
        self.pins = self.folder / "requirements.txt"
        self.pins.write_text("tiny-engine-part==1\n")
        self.wheels = write_wheel(self.folder / "wheels")
        home = str(self.folder / "hôme")
        self.enterContext(mock.patch.dict(os.environ, TUMORSEG_PYTHON="", TUMORSEG_HOME=home))
        self.enterContext(mock.patch.object(interpreter, "REQUIREMENTS", self.pins))
        self.enterContext(
            mock.patch.object(installer, "CHECK", "import tiny_engine_part, tumorseg")
        )
        self.addCleanup(interpreter.name_python, "")
        self.panel.refresh()

    def test_nothing_is_fetched_before_the_user_has_read_the_plan_and_agreed(self):
        self.assertTrue(self.ui.setupBox.visible)
        self.assertFalse(self.ui.runButton.enabled)
        self.assertEqual(self.status, "Set up the engine first.")
        self.questions.return_value = False
        self.press(self.ui.setupButton)
        plan = self.questions.call_args.args[0]
        for fact in ("PyPI", "GB", str(engine_home())):
            self.assertIn(fact, plan)
        self.assertFalse(engine_home().exists())

    def test_an_offline_site_installs_from_wheels_and_a_failed_repair_keeps_the_engine(self):
        (engine_home() / "env-broken").mkdir(parents=True)
        self.press(self.ui.wheelsButton, choosing=self.wheels)
        self.assertIn("The engine is ready.", self.status)
        self.assertFalse(self.ui.setupBox.visible)
        working = find_interpreter()

        write_wheel(self.wheels, "raise ImportError('a library is missing')")
        self.press(self.ui.wheelsButton, choosing=self.wheels)
        self.assertIn("a library is missing", self.status)
        self.assertEqual(find_interpreter(), working)
        self.assertEqual(list(engine_home().glob("env*")), [Path(working.packages)])

        self.pins.write_text("tiny-engine-part==2\n")
        self.panel.refresh()
        self.assertTrue(self.ui.setupBox.visible, "new pins need a new set-up")

    def test_cancel_leaves_no_process_and_no_half_made_engine(self):
        started = self.folder / "pid"
        code = (
            f"import os, time; open({str(started)!r}, 'w').write(str(os.getpid())); time.sleep(99)"
        )
        self.press(self.ui.wheelsButton, choosing=write_wheel(self.wheels, code), wait=False)
        self.wait(until=lambda: started.exists() and started.read_text())
        self.assertEqual(self.ui.runButton.text, "Cancel")
        self.press(self.ui.runButton)
        self.assertFalse(is_alive(int(started.read_text())))
        self.assertEqual(list(engine_home().iterdir()), [])

    def test_a_named_interpreter_is_tried_before_it_is_used(self):
        self.press(self.ui.pythonButton, choosing=Path(PYTHON))
        self.assertIn("No module named 'tiny_engine_part'", self.status)
        self.press(self.ui.pythonButton, choosing=self.pins)
        self.assertIn("cannot be started", self.status)
        self.assertIsNone(find_interpreter())
        with mock.patch.object(installer, "CHECK", "import tumorseg"):
            self.press(self.ui.pythonButton, choosing=Path(PYTHON))
        self.assertEqual(find_interpreter().python, PYTHON)

    def test_children_get_the_systems_proxy_and_not_slicers_python(self):
        startup = {"PYTHONHOME": "/slicer", "PATH": "/bin"}
        with (
            mock.patch("slicer.util.startupEnvironment", return_value=startup),
            mock.patch("urllib.request.getproxies", return_value={"https": "http://proxy.test:80"}),
        ):
            environment = process.child_environment()
        self.assertEqual(environment["HTTPS_PROXY"], "http://proxy.test:80")
        self.assertNotIn("PYTHONHOME", environment)

    def test_apple_silicon_gets_a_native_uv_and_python_even_under_rosetta(self):
        commands = []

        def record(status, command, environment=None):
            commands.append(" ".join(map(str, command)))
            (self.folder / "uv/bin").mkdir(parents=True, exist_ok=True)
            (self.folder / "uv/bin/uv").touch()
            yield status

        with (
            mock.patch.multiple(installer, _run=record, WINDOWS=False),
            mock.patch.object(sys, "platform", "darwin"),
            mock.patch("platform.version", return_value="root:xnu-11215/RELEASE_ARM64_T8112"),
        ):
            finish(installer._from_internet(self.folder))
        self.assertIn("--platform macosx_11_0_arm64", commands[0])
        self.assertIn("cpython-3.12-macos-aarch64", commands[1])

    @slow
    def test_one_button_fetches_uv_and_builds_the_environment(self):
        """All is real but the download of Python, for which the tests' own stands in."""
        self.pins.write_text(
            f"--no-index\n--find-links {self.wheels.as_uri()}\ntiny-engine-part==1"
        )
        with mock.patch.object(installer, "python_options", return_value=["--python", PYTHON]):
            self.press(self.ui.setupButton)
        self.assertIn("The engine is ready.", self.status)
        self.assertTrue(Path(find_interpreter().python).is_relative_to(engine_home()))

    @slow
    def test_the_pins_resolve_on_windows_macos_and_linux(self):
        settings = {"UV_SYSTEM_CERTS": "1", "UV_CACHE_DIR": str(self.folder / "cache")}
        settings |= {"MACOSX_DEPLOYMENT_TARGET": "14.0", "UV_PYTHON_DOWNLOADS": "never"}
        pinned = set(self.real_pins.read_text().split())
        for system in ("x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-manylinux_2_28"):
            command = [PYTHON, "-m", "uv", "pip", "compile", self.real_pins, "--no-header"]
            command += ["--no-annotate", "--python-version", installer.PYTHON]
            # A package with compiled parts must come as a wheel: users have no compiler.
            command += ["--python-platform", system, "--only-binary", ":all:"]
            command += ["--no-binary", "acvl-utils", "--no-binary", "pyopengl"]  # pure Python
            environment = process.child_environment() | settings
            done = subprocess.run(command, capture_output=True, text=True, env=environment)
            self.assertEqual(done.returncode, 0, done.stderr)
            unpinned = set(done.stdout.split()) - pinned
            self.assertEqual(
                [p for p in unpinned if not p.startswith(("nvidia", "cuda", "triton"))], []
            )
