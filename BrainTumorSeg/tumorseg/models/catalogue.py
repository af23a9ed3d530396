"""The published models that can be installed. Light enough to import inside Slicer."""

from dataclasses import dataclass, field
from typing import Any

from tumorseg.models.spec import BRAIN

ADULT_GLIOMA = "adults with untreated glioma"


@dataclass(frozen=True)
class Download:
    """A file on the internet. `checksum` is `sha256:...`, or `md5:...` where no other is known."""

    url: str
    checksum: str
    size_mb: float


@dataclass(frozen=True)
class Entry:
    """A published model. `stated` holds the fields of its description that its files do not."""

    name: str
    title: str
    download: Download | None
    licence: str
    population: str
    citation: str
    stated: dict[str, Any] = field(default_factory=dict)
    by_sequences: bool = False
    """The archive has a model for each set of sequences, in a folder named after them."""

    @property
    def kind(self) -> str:
        return BRAIN if BRAIN in self.stated["outputs"] else "tumour"

    @property
    def is_archive(self) -> bool:
        """An archive of nnU-Net folders, and not bare checkpoints."""
        return "network" not in self.stated

    @property
    def fields(self) -> dict[str, Any]:
        """All that the catalogue knows of the model's description."""
        credits_ = ("name", "licence", "population", "citation")
        return {key: getattr(self, key) for key in credits_} | self.stated


_REGIONS = {"outputs": ["WT", "TC", "ET"], "activation": "sigmoid"}
_MONAI_STYLE = {
    "outputs": ["TC", "WT", "ET"],
    "activation": "sigmoid",
    "axes": "ijk",
    "normalisation": "nonzero_zscore",
    "tiling": "monai",
}
_ANY_HEAD = {"sequences": ["any"], "needs_stripped": False}

ENTRIES = (
    Entry(
        "gliomoda",
        "GlioMODA: an nnU-Net for each set of sequences",
        Download(
            "https://zenodo.org/api/records/15625233/files/weights.zip/content",
            "sha256:067ea69d5fb4d6a000aa7cda0396380a4212b05bce85b846da43eefc09c13855",
            3306,
        ),
        "CC BY 4.0",
        f"{ADULT_GLIOMA} (BraTS)",
        "GlioMODA, BrainLesion, 2025. doi:10.1101/2025.11.12.25339968",
        _REGIONS,
        by_sequences=True,
    ),
    Entry(
        "nnunet-brats2020",
        "nnU-Net, five folds of the winner of BraTS 2020",
        Download(
            "https://zenodo.org/record/4635763/files/Task082_nnUNetTrainerV2BraTSRegions_DA4_BN_BD"
            "__nnUNetPlansv2.1_bs5_5fold.zip?download=1",
            "md5:b6c771f4921f0a62852e842e4b91d6d0",
            1100,
        ),
        "CC BY 4.0, and the terms of the BraTS 2020 data",
        f"{ADULT_GLIOMA} (BraTS 2020)",
        "Isensee et al., nnU-Net for Brain Tumor Segmentation, 2020",
        _REGIONS | {"sequences": ["t1", "t1c", "t2", "flair"]},
    ),
    Entry(
        "monai-brats",
        "SegResNet of MONAI's BraTS bundle",
        Download(
            "https://huggingface.co/MONAI/brats_mri_segmentation/resolve/"
            "370f7f9d062745fbac445e7fe6d6616d35df04ec/models/model.pt",
            "sha256:860ccb3f1c21c99d0410ad8a1ac4ef6b8fab60cec0a503b0ba42675741a750ae",
            19,
        ),
        "Apache-2.0",
        f"{ADULT_GLIOMA} (200 cases of BraTS 2018)",
        "Myronenko, 3D MRI Brain Tumor Segmentation Using Autoencoder Regularization, 2018",
        _MONAI_STYLE
        | {
            "network": {"family": "segresnet"},
            "sequences": ["t1c", "t1", "t2", "flair"],
            "patch": [240, 240, 160],
            "crop": "none",
            "mirror_axes": [],
        },
    ),
    Entry(
        "mednext-biomedia",
        "MedNeXt from BioMedIA's training code, imported from checkpoints",
        None,
        "that of the checkpoints",
        "that of the checkpoints",
        "Maani et al., On Enhancing Brain Tumor Segmentation Across Diverse Populations "
        "with Convolutional Neural Networks, 2024",
        _MONAI_STYLE
        | {
            "network": {"family": "mednext"},
            "sequences": ["flair", "t1", "t1c", "t2"],
            "patch": [128, 128, 128],
            "blend": "probabilities",
        },
    ),
    Entry(
        "hd-bet",
        "HD-BET 2, brain extraction",
        Download(
            "https://zenodo.org/records/14445620/files/release_v1.5.0.zip?download=1",
            "sha256:125c40e2a19acd8827a42a0e922c6140ed5518e20ff7ccfadc0ebdf32e17dfc8",
            115,
        ),
        "CC BY-NC 4.0 (sources differ; treat it as non-commercial)",
        "patients with brain tumours",
        "Isensee et al., Automated brain extraction of multisequence MRI using artificial neural "
        "networks, 2019",
        _ANY_HEAD
        | {"outputs": ["background", BRAIN], "activation": "softmax", "orientation": "LAS"},
    ),
    Entry(
        "synthstrip",
        "SynthStrip, brain extraction",
        Download(
            "https://surfer.nmr.mgh.harvard.edu/docs/synthstrip/requirements/synthstrip.1.pt",
            "sha256:37417f802196186441aae3e7f385d94f8a98c64a88acaeaa2723af995c653e33",
            31,
        ),
        "CC BY 4.0",
        "synthetic heads of any contrast",
        "Hoopes et al., SynthStrip: skull-stripping for any brain image, 2022",
        _ANY_HEAD
        | {
            "network": {"family": "synthstrip"},
            "outputs": [BRAIN],
            "activation": "distance",
            "axes": "ijk",
            "orientation": "LIA",
            "patch": [192, 192, 192],
            "tiling": "whole",
            "normalisation": "range",
            "mirror_axes": [],
        },
    ),
)
CATALOGUE = {entry.name: entry for entry in ENTRIES}

SAMPLE_CASE = "UPENN-GBM-00006_11"
_SAMPLE_SITE = (
    "https://raw.githubusercontent.com/RiceD2KLab/BRAINNET/"
    "6c5794f972c891cd4b68196768b236a3248612d6/data/demo/00_upenn_gbm_data_raw"
)
_SAMPLE_IMAGES = f"{_SAMPLE_SITE}/images_structural/{SAMPLE_CASE}/{SAMPLE_CASE}"
SAMPLE = {
    "flair": Download(
        f"{_SAMPLE_IMAGES}_FLAIR.nii.gz",
        "sha256:882776d18763462bf51d98b01b2b2bc87f782653bc4e80ad9a93c03529e4122e",
        2.37,
    ),
    "seg": Download(
        f"{_SAMPLE_SITE}/images_segm/{SAMPLE_CASE}_segm.nii.gz",
        "sha256:a310d379d7f891ccbe7e980be1ac20a82477bf4eade00173fbe04140c469e032",
        0.03,
    ),
    "t1": Download(
        f"{_SAMPLE_IMAGES}_T1.nii.gz",
        "sha256:b80244388ca70bfeafb3147c8c75ecc377c0170fb5a82a7db4c0f76570ff39b2",
        2.42,
    ),
    "t1c": Download(
        f"{_SAMPLE_IMAGES}_T1GD.nii.gz",
        "sha256:0cb4f5b74ffc766308d4047d9977d39b446a9495dd4eb2d82d1b74cca1283084",
        2.44,
    ),
    "t2": Download(
        f"{_SAMPLE_IMAGES}_T2.nii.gz",
        "sha256:b17b5e66ee8f759b808d211bf3eb15f4fba329849e8c53c1c8ea4125d1b401fe",
        2.25,
    ),
}
"""The case on which models are verified: UPENN-GBM (Bakas et al. 2022), CC BY 4.0."""
