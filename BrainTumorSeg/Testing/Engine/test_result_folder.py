"""A result appears whole or not at all, and never costs anyone's edits."""

import hashlib
import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import SimpleITK as sitk
from findings import made_up

from tumorseg.errors import InputError
from tumorseg.evaluation import scored
from tumorseg.export import atomic
from tumorseg.export.folder import check_writable, write_result
from tumorseg.measure.lesions import Candidate
from tumorseg.regions import Region
from tumorseg.result import read_placement, read_result

RESULT, CONTENTS = made_up()
FLAIR_ONLY = made_up([Region.WT], device="the second run")
QUICK = ("nifti", "nrrd")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and permissions")


def files(folder):
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
        if path.is_file()
    }


def is_whole(folder):
    return read_result(folder).outputs.items() <= files(folder).items()


def test_the_record_has_every_files_hash_and_reads_back_equal(tmp_path):
    candidate = Candidate(1, Region.ET, 0.05, 0.7, "small", "left", (1.0, 2.0, 3.0))
    result = replace(RESULT, candidates=(candidate,), timings_s={"total": 2.0})
    result = scored(result, CONTENTS.segmentation, FLAIR_ONLY[1].segmentation, "r.nii", "t1c")
    written = write_result(tmp_path / "a" / "b", result, CONTENTS)
    on_disk = files(tmp_path / "a" / "b")
    del on_disk["result.json"]
    assert written.outputs == on_disk and written.timings_s["total"] > 2
    assert set(on_disk) == {
        *("segmentation.nii.gz", "segmentation.seg.nrrd", "report.html", "brain_mask.nii.gz"),
        *("transforms/t1c.tfm", "transforms/flair.tfm"),
    }
    assert read_result(tmp_path / "a" / "b") == written
    moved = read_placement(tmp_path / "a" / "b").between("flair", "t1c").TransformPoint((1, 2, 3))
    assert moved == pytest.approx(CONTENTS.placement.transforms["t1c"].TransformPoint((1, -10, 3)))


def test_a_region_not_assessed_is_null(tmp_path):
    write_result(tmp_path, *FLAIR_ONLY, formats=QUICK)
    record = json.loads((tmp_path / "result.json").read_text())
    assert (record["format"], record["version"]) == ("tumorseg-result", 1)
    assert [record["volumes_ml"][region] is None for region in Region] == [False, True, True]


def test_a_later_version_is_refused(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(RESULT.as_json() | {"version": 2}))
    with pytest.raises(InputError, match="not version 1"):
        check_writable(tmp_path, overwrite=True)


def test_overwriting_must_be_asked_for_and_leaves_only_the_users_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_result(tmp_path, RESULT, CONTENTS, formats=(*QUICK, "csv"))
    with pytest.raises(InputError, match="--overwrite"):
        write_result(tmp_path, *FLAIR_ONLY)
    written = write_result(tmp_path, *FLAIR_ONLY, overwrite=True, formats=QUICK)
    assert set(files(tmp_path)) == {*written.outputs, "result.json", "notes.txt"}
    assert is_whole(tmp_path) and read_result(tmp_path).device == "the second run"


@pytest.mark.parametrize("name", ["segmentation.seg.nrrd", "brain_mask.nii.gz"])
def test_an_edited_file_is_never_replaced(tmp_path, name):
    write_result(tmp_path, RESULT, CONTENTS, formats=QUICK)
    (tmp_path / name).write_bytes(b"an hour of corrections")
    before = files(tmp_path)
    with pytest.raises(InputError, match=f"{name} was edited"):
        write_result(tmp_path, *FLAIR_ONLY, overwrite=True)
    assert files(tmp_path) == before


def test_an_edit_saved_while_the_new_result_is_written_is_kept(tmp_path, monkeypatch):
    write_result(tmp_path, RESULT, CONTENTS, formats=QUICK)
    edited = tmp_path / "segmentation.nii.gz"
    monkeypatch.setattr(atomic, "flush", lambda path: edited.write_bytes(b"late"))
    with pytest.raises(InputError, match="was edited"):
        write_result(tmp_path, *FLAIR_ONLY, overwrite=True, formats=QUICK)
    assert edited.read_bytes() == b"late"


def test_a_file_of_our_name_that_we_did_not_write_is_never_replaced(tmp_path):
    (tmp_path / "segmentation.nii.gz").write_bytes(b"drawn in another program")
    with pytest.raises(InputError, match="not part of an earlier result"):
        check_writable(tmp_path, overwrite=True)


def test_a_record_cannot_have_other_files_deleted(tmp_path):
    (tmp_path / "t1.nii.gz").write_bytes(b"an input")
    written = write_result(tmp_path / "out", RESULT, CONTENTS, formats=QUICK)
    outputs = written.outputs | {"../t1.nii.gz": files(tmp_path)["t1.nii.gz"]}
    (tmp_path / "out/result.json").write_text(json.dumps(written.as_json() | {"outputs": outputs}))
    write_result(tmp_path / "out", RESULT, CONTENTS, overwrite=True, formats=QUICK)
    assert (tmp_path / "t1.nii.gz").exists()


@pytest.mark.parametrize("replacing", [False, True])
def test_a_kill_at_any_step_leaves_no_half_result(tmp_path, monkeypatch, replacing):
    """A kill leaves the disk as it stands, so a copy is taken before each change to it."""
    work, numbers = tmp_path / "work", count()
    work.mkdir()
    if replacing:
        write_result(work / "out", RESULT, CONTENTS, formats=QUICK)

    def after_a_copy(change):
        def copying(*arguments, **keywords):
            shutil.copytree(work, tmp_path / f"killed-{next(numbers)}")
            return change(*arguments, **keywords)

        return copying

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, after_a_copy(getattr(os, name)))
        write_result(work / "out", *FLAIR_ONLY, overwrite=True, formats=QUICK)
    kills = list(tmp_path.glob("killed-*"))
    assert len(kills) > (20 if replacing else 6)
    for killed in kills:
        out = killed / "out"
        if (out / "result.json").exists():
            assert is_whole(out)
        else:
            assert replacing or not out.exists()
        check_writable(out, overwrite=True)
        assert not replacing or is_whole(out)
        written = write_result(out, *FLAIR_ONLY, overwrite=True, formats=QUICK)
        assert set(files(killed)) == {f"out/{name}" for name in (*written.outputs, "result.json")}


@pytest.fixture
def largest_file():
    """Writing fails past this many bytes, in ITK too, as it does on a full disk."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)

    @contextmanager
    def limited(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


@posix
@pytest.mark.parametrize("room", [0, 150, 700, 3000, 20_000])
def test_a_full_disk_leaves_nothing_new_and_all_that_was_there(tmp_path, largest_file, room):
    write_result(tmp_path / "old", RESULT, CONTENTS)
    before = files(tmp_path)
    for name in ("new", "old"):
        with pytest.raises(InputError, match=f"cannot write .*{name}"), largest_file(room):
            write_result(tmp_path / name, *FLAIR_ONLY, overwrite=True)
    assert files(tmp_path) == before and [path.name for path in tmp_path.iterdir()] == ["old"]


@posix
@pytest.mark.parametrize("suffix", atomic.IMAGE_SUFFIXES)
def test_an_image_short_of_its_last_byte_is_noticed(tmp_path, largest_file, suffix):
    whole = tmp_path / f"whole{suffix}"
    atomic.save_image(CONTENTS.brain_mask, whole)
    assert sitk.Hash(sitk.ReadImage(whole)) == sitk.Hash(CONTENTS.brain_mask)
    with pytest.raises(InputError, match="disk full"), largest_file(whole.stat().st_size - 1):
        atomic.save_image(CONTENTS.brain_mask, tmp_path / f"short{suffix}")
    assert list(tmp_path.iterdir()) == [whole]


@posix
def test_a_read_only_folder_is_refused_before_any_work():
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o555)
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            for folder in (Path(name), Path(name, "new", "deeper")):
                with pytest.raises(InputError, match=r"cannot write .*Permission denied"):
                    check_writable(folder, overwrite=False)
        finally:
            os.seteuid(user)
        assert not any(Path(name).iterdir())


def test_temporary_names_do_not_repeat_the_folders_name(tmp_path):
    with atomic.staging(tmp_path, tmp_path / "Doe_Jane") as stage:
        assert "Doe" not in stage.name


def test_a_file_is_no_folder_and_a_folder_is_no_file(tmp_path):
    (tmp_path / "file").touch()
    for folder in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="file"):
            check_writable(folder, overwrite=True)
    with pytest.raises(InputError, match="is a folder"):
        atomic.check_file(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="--overwrite"):
        atomic.check_file(tmp_path / "file", overwrite=False)
