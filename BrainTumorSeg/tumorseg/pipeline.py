"""The whole way of one study: `prepare` it for the models, then `predict`."""

from dataclasses import replace
from pathlib import Path

from tumorseg.devices import choose_device
from tumorseg.evaluation import read_regions, scored
from tumorseg.export.contents import Contents
from tumorseg.export.folder import write_result
from tumorseg.inference.ensemble import predict_regions
from tumorseg.inference.native import on_patient_grid
from tumorseg.measure.reference import place_reference
from tumorseg.options import Options
from tumorseg.preprocess.alignment import align
from tumorseg.preprocess.atlas import load_atlas
from tumorseg.preprocess.brain import outline_brain, steering, study_brain
from tumorseg.preprocess.checks import check_alignment
from tumorseg.preprocess.contrast import check_contrasts, needs_proof, require_enhancement
from tumorseg.preprocess.prepared import Prepared, place
from tumorseg.preprocess.scout import scout
from tumorseg.progress import Progress, portion, silent
from tumorseg.record import choose_models, describe
from tumorseg.regions import Region
from tumorseg.result import Result
from tumorseg.sequences import Sequence
from tumorseg.stages import Stages
from tumorseg.study.loading import Study

__all__ = ["Prepared", "predict", "prepare"]


def prepare(study: Study, options: Options, progress: Progress = silent) -> Prepared:
    """Register the sequences to each other and to the atlas, and extract the brain."""
    images, device, stage = study.images, choose_device(options.device), Stages(progress)
    choose_models(options, images)  # a model that cannot run is refused before the work
    with stage("brain_extraction", "Finding the brain", 0.0):
        scouts = {sequence: scout(image, device) for sequence, image in images.items()}
        outline = outline_brain(images, scouts, options, device)
        scouts = steering(scouts, outline)
    with stage("checks", "Checking the sequences", 0.4):
        brains = {sequence: one.brain_only() for sequence, one in scouts.items()}
        warnings = [*study.warnings, *check_contrasts(brains, device, options.trust_names)]
    with stage("registration", "Registering", 0.55):
        atlas = load_atlas(options.atlas, device)
        alignment = align(images, scouts, atlas, options.registration)
    with stage("checks", "Checking the registration", 0.8):
        warnings += check_alignment(scouts, alignment, atlas, options.registration != "none")
    with stage("brain_extraction", "Extracting the brain", 0.9):
        brain = study_brain(images, scouts, outline, alignment, atlas, options.brain_extraction)
    placement = place(images, alignment.transforms, atlas.grid)
    return Prepared(study, placement, alignment.words, brain, tuple(warnings), stage.timings_s)


def predict(
    prepared: Prepared,
    options: Options,
    output: Path,
    progress: Progress = silent,
    inputs_digest: str = "",
) -> Result:
    """Segment, return to the patient's grid, measure, score and write."""
    study, placement, brain = prepared.study, prepared.placement, prepared.brain
    device, stage = choose_device(options.device), Stages(progress, prepared.timings_s)
    models = choose_models(options, study.images, brain.stripped)
    with stage("resampling", "Moving to atlas space", 0.0):
        if options.reference:  # placed first, so that a doubt about it costs no inference
            drawn = read_regions(options.reference, options.labels)
            reference, space = place_reference(drawn, placement, options.reference_space)
        images, mask = prepared.in_atlas_space()
    with stage("inference", "Segmenting", 0.05):
        part = portion(progress, 0.05, 0.85)
        prediction = predict_regions(
            models, images, mask, brain.stripped, options.quality, device, part
        )
    with stage("measuring", "Measuring", 0.85):
        found = on_patient_grid(prediction, placement, options.postprocess)
        result = describe(prepared, prediction, found, options, device)
        enhancing = found.segmentation.masks.get(Region.ET)
        if enhancing is not None and needs_proof(images, prepared.warnings, options.trust_names):
            require_enhancement(study.images[Sequence.T1C], prepared.brain_at_home(), enhancing)
        contents = Contents(
            found.segmentation,
            placement,
            study.images,
            brain_mask=prepared.patient_brain(),
            uncertainty=found.uncertainty,
            candidates=found.candidate_labels,
            dicom_files=study.dicom_files,
        )
        if options.reference:
            result = scored(result, found.segmentation, reference, options.reference, space)
            contents = replace(contents, reference=reference)
    progress("Writing", 0.92)
    result = replace(result, timings_s=stage.timings_s, inputs_digest=inputs_digest)
    return write_result(output, result, contents, options.overwrite)
