"""One study of a batch, from its headers to its result folder. It runs in a worker."""

import glob
import hashlib
import json
from dataclasses import replace
from pathlib import Path

from tumorseg import __version__, pipeline
from tumorseg.batch.outcome import Job, Outcome, Status
from tumorseg.devices import choose_device
from tumorseg.errors import InputError
from tumorseg.evaluation import read_regions
from tumorseg.export import atomic
from tumorseg.export.contents import Contents
from tumorseg.export.folder import check_writable, edited_files
from tumorseg.export.pictures import thumbnail
from tumorseg.hashes import sha256
from tumorseg.memory import return_memory
from tumorseg.models.loading import load_models
from tumorseg.preprocess.contrast import looker
from tumorseg.progress import silent
from tumorseg.result import RECORD, read_placement, read_result
from tumorseg.sequences import Sequence
from tumorseg.study.loading import Study, load_study


def run_job(job: Job) -> Outcome:
    """Never raises: whatever goes wrong is this study's reason, and the batch goes on."""
    try:
        digest = inputs_digest(job)
        return _reuse(job, digest) or _segment(job, digest)
    except InputError as error:
        return job.failed(str(error))
    except Exception as error:
        return job.failed(f"{type(error).__name__}: {error}")
    finally:
        return_memory()


def inputs_digest(job: Job) -> str:
    """Stands for all that decides a result. Contents count, so a cohort may be moved or copied."""
    study, options = job.study, job.options
    candidates = [series for series in study.series if not series.naming.other]
    sequences = {series.sequence for series in candidates if series.sequence} or set(Sequence)
    models = load_models(options.models, sequences)
    decisive = [
        __version__,
        replace(options, overwrite=False, atlas=None, models=()).as_json(),
        [(repr(model.spec), model.hashes) for model in models],
        [(s.title, repr(s.naming), *map(_content, s.files)) for s in candidates],
        [path and _content(path) for path in (study.reference, options.atlas)],
    ]
    return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()


def _content(path: Path) -> str:
    if path.suffix.lower() in (".hdr", ".nhdr", ".mhd"):  # the voxels lie beside the header
        return "".join(sha256(f) for f in sorted(path.parent.glob(f"{glob.escape(path.stem)}.*")))
    try:
        return sha256(path)
    except OSError:
        return ""  # Reading it as an image will give the reason.


def _reuse(job: Job, digest: str) -> Outcome | None:
    if job.options.overwrite or not (job.folder / RECORD).exists():
        return None
    result = read_result(job.folder)
    if result.inputs_digest != digest or not all((job.folder / f).exists() for f in result.outputs):
        return None
    if edited := edited_files(job.folder):
        note = f"{edited[0]} was edited and is kept; the figures are those before the edit"
        return Outcome(job, Status.EDITED, result, note)
    if not result.automatic:
        note = "a correction was exported here and is kept; the figures are its own"
        return Outcome(job, Status.EDITED, result, note)
    if not job.thumbnail.exists():
        _draw(job, _load(job))
    return Outcome(job, Status.REUSED, result)


def _load(job: Job) -> Study:
    return load_study(job.study, look=looker(choose_device(job.options.device)))


def _segment(job: Job, digest: str) -> Outcome:
    options = replace(job.options, overwrite=True)
    check_writable(job.folder, options.overwrite)
    study = _load(job)
    prepared = pipeline.prepare(study, options, silent)
    job.thumbnail.unlink(missing_ok=True)
    try:
        scored = replace(options, reference=study.reference)
        result = pipeline.predict(prepared, scored, job.folder, silent, digest)
    except InputError as error:
        if study.reference is None:
            raise
        # Nobody asked for this reference by name, so it must not cost the study its result.
        prepared = replace(prepared, warnings=(*prepared.warnings, f"Not scored: {error}"))
        result = pipeline.predict(prepared, options, job.folder, silent, digest)
    _draw(job, study)
    return Outcome(job, Status.DONE, result)


def _draw(job: Job, study: Study) -> None:
    segmentation = read_regions(job.folder / "segmentation.seg.nrrd")
    picture = thumbnail(Contents(segmentation, read_placement(job.folder), study.images))
    with atomic.whole_file(job.thumbnail) as path:
        picture.save(path)
