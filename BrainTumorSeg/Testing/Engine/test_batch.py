"""A cohort in, a result or a reason for each study out."""

import csv
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import SimpleITK as sitk
from study_samples import axes_of, write_dicom, write_files

from tumorseg.batch.cohort import run_batch
from tumorseg.batch.job import inputs_digest, run_job
from tumorseg.batch.outcome import Job, Outcome, Status
from tumorseg.batch.workers import on_this_machine
from tumorseg.cli import main
from tumorseg.errors import InputError
from tumorseg.export.folder import edited_files
from tumorseg.hashes import sha256
from tumorseg.options import Options
from tumorseg.study.cohort import find_studies

FAST = Options(quality="fast", device="cpu")
HOSTILE = "=SUM(A1) é 'x'" + ' "y" <script>' * (os.name != "nt")


def summary(output):
    with (output / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["study"]: row for row in csv.DictReader(file)}


def copy_study(source, target, names=("t1c", "flair", "seg")):
    target.mkdir(parents=True)
    for name in names:
        shutil.copy(source / f"{name}.nii.gz", target)


def truncate(path):
    path.write_bytes(path.read_bytes()[:5000])


def job_for(root, name, output, options=FAST):
    return Job(next(s for s in find_studies(root) if s.name == name), options, output / name)


def hashes(folder):
    return {path: sha256(path) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def batch(phantom_study, tmp_path_factory):
    """A study with a reference, a broken one, and one in DICOM with a reference of no use."""
    root, output = tmp_path_factory.mktemp("cohort"), tmp_path_factory.mktemp("results")
    copy_study(phantom_study, root / HOSTILE)
    copy_study(phantom_study, root / "broken")
    truncate(root / "broken/flair.nii.gz")
    flair = sitk.Cast(sitk.ReadImage(phantom_study / "flair.nii.gz"), sitk.sitkInt16)
    grid = axes_of(flair), flair.GetOrigin()
    folder = root / "pacs/Zzyzx_MRN7741"
    write_dicom(folder, "=FLAIR <script>", sitk.GetArrayFromImage(flair), *grid)
    (folder / "seg.nii").write_bytes(b"not an image")
    before = hashes(root)
    command = [sys.executable, "-m", "tumorseg", "batch", root, "-o", output]
    run = subprocess.run([*command, "--quality", "fast", "--device", "cpu"], capture_output=True)
    assert hashes(root) == before
    return root, output, run


@pytest.fixture
def again(batch, tmp_path):
    """The finished study as a job, with cohort and results moved elsewhere."""
    root, output = (shutil.copytree(folder, tmp_path / folder.name) for folder in batch[:2])
    return lambda **options: job_for(root, HOSTILE, output, replace(FAST, **options))


def test_goes_on_past_a_broken_study(batch):
    _, output, run = batch
    rows = summary(output)
    assert [row["status"] for row in rows.values()] == ["done", "failed", "done"]
    assert rows["broken"]["reason"].startswith("FLAIR: flair.nii.gz is damaged")
    assert not (output / "broken").exists()
    assert run.returncode == 2
    assert b"FLAIR" in run.stderr.splitlines()[-1]


def test_scores_where_a_reference_exists(batch):
    scored, _, pacs = summary(batch[1]).values()
    assert float(scored["WT_dice"]) > 0.5
    assert (pacs["WT_dice"], pacs["ET_ml"]) == ("", "not assessed")
    assert "Not scored" in pacs["warnings"]


def test_names_and_descriptions_stay_text(batch):
    output = batch[1]
    assert f"'{HOSTILE}" in summary(output)
    assert (output / "contact-sheet.html").read_text("utf-8").count("<img") == 2
    for page in output.rglob("*.html"):
        assert b"<script" not in page.read_bytes()


def test_the_patient_is_named_nowhere(batch):
    _, output, run = batch
    written = [run.stdout, run.stderr, *map(os.fsencode, output.rglob("*"))]
    written += [path.read_bytes() for path in hashes(output)]
    assert not [text[:80] for text in written if b"Zzyzx" in text or b"MRN7741" in text]


def test_a_finished_study_is_reused(again):
    job = again()
    before = hashes(job.folder)
    job.thumbnail.unlink()
    assert run_job(job).status is Status.REUSED
    assert hashes(job.folder) == before
    assert job.thumbnail.exists()


def test_inputs_and_options_decide_reuse(again):
    digests = [inputs_digest(again())]
    digests += [inputs_digest(again(quality="balanced")), inputs_digest(again(postprocess=False))]
    digests.append(inputs_digest(again(models=("builtin-brain",))))
    folder = again().study.folder
    for name in ("flair.nii.gz", "seg.nii.gz"):
        with (folder / name).open("ab") as file:
            file.write(b"\0")
        digests.append(inputs_digest(again()))
    write_files(folder, "t2.nii")
    digests.append(inputs_digest(again()))
    assert len(set(digests)) == len(digests)
    write_files(folder, "adc.nii", "notes.txt")
    assert inputs_digest(again()) == digests[-1]


def test_a_changed_study_is_done_again(again):
    (again().study.folder / "t1c.nii.gz").unlink()
    outcome = run_job(again())
    assert (outcome.status, list(outcome.result.sequences)) == (Status.DONE, ["flair"])


def test_an_edited_result_is_never_replaced(again):
    edited = again().folder / "segmentation.nii.gz"
    edited.write_bytes(b"corrected")
    assert run_job(again()).status is Status.EDITED
    for job in (again(overwrite=True), again(quality="balanced")):
        assert "was edited" in run_job(job).note
    assert edited.read_bytes() == b"corrected"


def test_nor_is_a_correction_that_was_exported_over_it(again, tmp_path):
    job = again()
    labels = sitk.ReadImage(job.folder / "segmentation.nii.gz")
    labels[:4, :4, :4] = 2
    sitk.WriteImage(labels, tmp_path / "mine.nii")
    places = "--study", job.study.folder, "--result", job.folder, "-o", job.folder
    assert main(["export", *map(str, (tmp_path / "mine.nii", *places)), "--overwrite"]) == 0
    before = hashes(job.folder)
    assert run_job(job).status is Status.EDITED
    assert "never replaces" in run_job(again(overwrite=True)).note
    assert hashes(job.folder) == before


def die_on_b(job):
    if job.study.name == "b":
        os._exit(9)
    return Outcome(job, Status.DONE, note=str(os.getpid()))


@pytest.mark.parametrize("processes", [1, 2])
def test_a_killed_process_costs_only_its_study(tmp_path, processes):
    write_files(tmp_path, *(f"{name}/t2.nii" for name in "abcde"))
    jobs = [Job(study, FAST, tmp_path / study.name) for study in find_studies(tmp_path)]
    outcomes = {outcome.name: outcome for outcome in on_this_machine(die_on_b, jobs, processes)}
    assert "killed" in outcomes.pop("b").note
    assert [outcome.status for outcome in outcomes.values()] == [Status.DONE] * 4
    assert len({outcome.note for outcome in outcomes.values()}) <= 2, "processes must be reused"


def test_mistakes_in_options_stop_the_batch_at_once(tmp_path):
    write_files(tmp_path, "a/t2.nii")
    with pytest.raises(InputError, match="absent"):
        run_batch(tmp_path, tmp_path / "out", Options(models=("absent",)))
    assert main(["batch", str(tmp_path), "-o", str(tmp_path / "out"), "--jobs", "0"]) == 2


@pytest.mark.slow
def test_cluster_with_a_killed_worker(phantom_study, tmp_path):
    from distributed import LocalCluster

    root, output = tmp_path / "cohort", tmp_path / "results"
    for number in range(20):
        copy_study(phantom_study, root / f"study-{number:02}")
    truncate(root / "study-03/t1c.nii.gz")
    shutil.copy(root / "study-11/flair.nii.gz", root / "study-11/t1c.nii.gz")
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    )
    finished = []

    def kill_a_worker_once(outcome):
        finished.append(outcome)
        if len(finished) == 5:
            time.sleep(0.5)  # so that it is in the middle of a study
            assert all(worker.processing for worker in cluster.scheduler.workers.values())
            os.kill(cluster.workers[0].pid, 9)

    with cluster:
        run_batch(
            root, output, FAST, scheduler=cluster.scheduler_address, finished=kill_a_worker_once
        )
    rows = summary(output)
    reasons = {name: row["reason"] for name, row in rows.items() if row["status"] == "failed"}
    assert list(reasons) == ["study-03", "study-11"]
    assert "damaged" in reasons["study-03"]
    assert "same image" in reasons["study-11"]
    results = [Path(record).parent for record in output.glob("*/result.json")]
    assert len(results) == 18
    assert not any(map(edited_files, results))
    assert not list(output.glob(".tumorseg-*"))
