"""`tumorseg segment`, `strip` and `demo`, and the Python API, with the built-in models."""

import itertools
import json
import os
import signal
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import SimpleITK as sitk

import tumorseg
from tumorseg.cli import main
from tumorseg.measure.grid import Grid
from tumorseg.options import Options
from tumorseg.preprocess import grids
from tumorseg.regions import Region
from tumorseg.result import read_placement, read_result

WATCHED = """
import sys
attempts = []
def forbid(event, arguments):
    if event.startswith("socket.") and event != "socket.gethostname" or event == "os.fork":
        # On being imported, urllib3 tests for IPv6. That is refused too, and it goes on.
        if sys._getframe(1).f_back.f_code.co_name != "_has_ipv6":
            attempts.append(event)
        raise PermissionError(event)
sys.addaudithook(forbid)
from tumorseg.cli import main
try:
    status = main(sys.argv[1:])
finally:
    print(*{name.partition(".")[0] for name in sys.modules})
sys.exit(status or ", ".join(attempts) or 0)
"""


def imports_without_sockets(*arguments, **environment):
    """Run the command where any use of a socket fails it, and give the packages it imported."""
    # Telemetry keeps quiet by itself where CI is set, which would hide it from this test.
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | environment
    line = [sys.executable, "-c", WATCHED, *map(str, arguments)]
    done = subprocess.run(line, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def command(*arguments):
    return main(list(map(str, arguments)))


def dice(first, second):
    first, second = (sitk.ReadImage(path) > 0 for path in (first, second))
    return grids.overlap(first, grids.resample(second, first, None, sitk.sitkNearestNeighbor))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "result"
    imports_without_sockets("demo", "-o", folder)
    return folder


def test_the_demo_finds_its_tumour_and_says_that_it_is_synthetic(demo):
    result = read_result(demo)
    assert result.metrics[Region.WT].dice >= 0.8
    assert dice(demo / "segmentation.nii.gz", demo / "synthetic-study/seg.nii.gz") >= 0.8
    assert (result.lesions[0].side, result.lesions[0].at_least) == ("right", False)
    assert "synthetic head" in (demo / "report.html").read_text(encoding="utf-8")


def test_results_lie_on_the_t1c(demo):
    t1c = Grid.of(sitk.ReadImage(demo / "synthetic-study/t1c.nii.gz"))
    for name in ("segmentation", "brain_mask", "uncertainty", "candidates"):
        assert Grid.of(sitk.ReadImage(demo / f"{name}.nii.gz")) == t1c
    timings_s = json.loads((demo / "result.json").read_bytes())["timings_s"]
    assert {"registration", "brain_extraction", "inference", "total"} <= set(timings_s)


def test_a_later_run_imports_no_torch_and_gives_the_same(demo, tmp_path):
    study = demo / "synthetic-study"
    imported = imports_without_sockets("segment", study, "-o", tmp_path, "--device", "cpu")
    assert not imported & {"torch", "nnunetv2", "monai"}
    assert dice(tmp_path / "segmentation.nii.gz", demo / "segmentation.nii.gz") > 0.99


def test_help_imports_nothing_heavy():
    assert not imports_without_sockets("--help") & {"numpy", "SimpleITK", "torch"}


@pytest.mark.slow
def test_a_first_run_compiles_its_networks_without_sockets(phantom_study, tmp_path):
    home = {"TUMORSEG_HOME": str(tmp_path / "home"), "HOME": str(tmp_path)}
    arguments = "segment", phantom_study, "-o", tmp_path / "result", "--device", "cpu"
    assert not imports_without_sockets(*arguments, **home) & {"nnunetv2", "monai"}


def test_a_cut_flair_alone_gives_at_least_so_much_whole_tumour(phantom_study, tmp_path, capsys):
    sitk.WriteImage(sitk.ReadImage(phantom_study / "flair.nii.gz")[:, :, :29], tmp_path / "a.nrrd")
    output = tmp_path / "result"
    assert (
        command("segment", "--flair", tmp_path / "a.nrrd", "-o", output, "--quality", "fast") == 0
    )
    result, printed = read_result(output), capsys.readouterr().out
    assert result.at_least
    assert result.volumes_ml[Region.TC] is result.volumes_ml[Region.ET] is None
    assert f"at least {result.volumes_ml[Region.WT]:.1f} ml" in printed
    assert printed.count("not assessed") >= 2


def test_a_reference_in_atlas_space_is_scored_through_the_transform(demo, tmp_path):
    study, placement = demo / "synthetic-study", read_placement(demo)
    grid = placement.grids["atlas"].image(np.zeros(placement.grids["atlas"].shape, bool))
    labels = sitk.ReadImage(study / "seg.nii.gz")
    in_atlas = grids.resample(labels, grid, placement.transforms["t1c"], sitk.sitkNearestNeighbor)
    sitk.WriteImage(in_atlas, tmp_path / "atlas.nii.gz")
    fractions = []
    result = tumorseg.segment(
        str(study),
        output=tmp_path / "result",
        reference=str(tmp_path / "atlas.nii.gz"),
        quality="fast",
        progress=lambda stage, fraction: fractions.append(fraction),
    )
    assert result.reference.space == "atlas"
    assert result.metrics[Region.WT].dice >= 0.8
    assert fractions == pytest.approx(sorted(fractions)) and fractions[-1] == 1


def test_calls_from_threads_give_what_they_give_alone(phantom_study, tmp_path):
    def volumes(name):
        flair = phantom_study / "flair.nii.gz"
        return tumorseg.segment(flair=flair, output=tmp_path / name, quality="fast").volumes_ml

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(volumes, "ab")) == [volumes("alone")] * 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_twice_ends_a_run_without_a_crash_or_a_result(demo, tmp_path):
    line = [sys.executable, "-m", "tumorseg", "segment", demo / "synthetic-study", "-o", tmp_path]
    with subprocess.Popen(
        [*line, "--quality", "exhaustive"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert any(b"Segmenting" in text for text in run.stderr)
        for _ in range(2):
            time.sleep(0.3)
            run.send_signal(signal.SIGINT)
    assert run.returncode in (130, -signal.SIGINT)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "at least one of --t1"),
        (["--t2", "absent.nii.gz"], "T2"),
        (["STUDY", "--model", "absent"], "absent"),
        (["STUDY", "--reference", "absent.nii.gz"], "absent.nii.gz"),
        (["STUDY", "--brain-mask", "a.nii", "--brain-extraction", "none"], "not both"),
    ],
)
def test_bad_input_ends_in_one_line_and_no_output(
    phantom_study, tmp_path, capsys, arguments, cause
):
    arguments = [phantom_study if argument == "STUDY" else argument for argument in arguments]
    assert command("segment", *arguments, "-o", tmp_path / "result") == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten_unasked(demo, capsys):
    assert command("demo", "-o", demo) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_options_are_checked_and_survive_json(tmp_path):
    options = Options.of(model=tmp_path, atlas="atlas.nii", quality="fast", labels=None)
    assert Options.of(**json.loads(json.dumps(options.as_json()))) == options
    for wrong in ({"quality": "best"}, {"qualty": "fast"}):
        with pytest.raises(tumorseg.InputError, match="qual"):
            Options.of(**wrong)


def test_strip_writes_a_mask_on_the_images_grid_and_spares_the_image(demo, tmp_path):
    image, mask = demo / "synthetic-study/t1c.nii.gz", tmp_path / "mask.nii.gz"
    assert command("strip", image, "-o", mask) == 0
    assert Grid.of(sitk.ReadImage(mask)) == Grid.of(sitk.ReadImage(image))
    assert set(np.unique(sitk.GetArrayFromImage(sitk.ReadImage(mask)))) == {0, 1}
    assert dice(mask, demo / "brain_mask.nii.gz") > 0.95
    assert command("strip", image, "-o", mask) == 2
    assert command("strip", image, "-o", image, "--overwrite") == 2


@pytest.mark.slow
def test_bet_finds_a_real_brain_and_reads_no_stray_memory(shared, tmp_path):
    pytest.importorskip("brainextractor")
    raw = shared / "data/raw/TCGA-FG-6692"
    line = ["strip", raw / "t1.nii.gz", "-o", tmp_path / "mask.nii.gz", "--method", "bet"]
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "tumorseg", *line], env=checked, check=True)
    assert dice(tmp_path / "mask.nii.gz", raw / "reference/t1_hdbet_mask.nii.gz") > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", ["TCGA-FG-6692", "TCGA-DU-7294"])
def test_raw_studies_agree_with_the_challenge_winners(shared, tmp_path, name):
    raw = shared / "data/raw" / name
    reference = raw / "reference/flair_winners_seg.nii.gz"
    result = tumorseg.segment(raw, output=tmp_path, reference=reference)
    assert result.reference.space == "flair"
    assert result.metrics[Region.WT].dice >= 0.70
    if (hd_bet := raw / "reference/t1c_hdbet_mask.nii.gz").exists():
        assert dice(tmp_path / "brain_mask.nii.gz", hd_bet) >= 0.93


@pytest.mark.slow
def test_a_dicom_study_of_two_sequences_goes_through(shared, tmp_path):
    with tarfile.open(shared / "data/raw/ReMIND-022.tar.xz") as archive:
        archive.extractall(tmp_path / "study", filter="data")
    result = tumorseg.segment(tmp_path / "study", output=tmp_path / "result", quality="fast")
    assert set(result.sequences) == {"t1c", "t2"}
    assert 1000 < grids.volume_ml(sitk.ReadImage(tmp_path / "result/brain_mask.nii.gz")) < 1800


@pytest.mark.slow
def test_all_48_axis_orders_give_the_same_result(shared, tmp_path):
    raw = shared / "data/raw/TCGA-FG-6692"
    images = {name: sitk.ReadImage(raw / f"{name}.nii.gz") for name in ("t1c", "flair")}
    sides = itertools.permutations(("LR", "PA", "SI"))
    orders = ["".join(letters) for pairs in sides for letters in itertools.product(*pairs)]
    for order in orders:
        paths = {name: tmp_path / f"{name}.nii" for name in images}
        for name, image in images.items():
            sitk.WriteImage(sitk.DICOMOrient(image, order), paths[name])
        tumorseg.segment(output=tmp_path / order, quality="fast", model="builtin-nnunet", **paths)
    scores = [
        dice(*(tmp_path / o / "segmentation.nii.gz" for o in ("LPS", order))) for order in orders
    ]
    print(f"lowest Dice of the 48 axis orders: {min(scores):.4f}")
    assert len(set(orders)) == 48
    assert min(scores) >= 0.98
