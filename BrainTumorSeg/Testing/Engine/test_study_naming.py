"""Sequences from descriptions, file names and tags. The expected names here are model-labelled."""

import csv

import pytest

from tumorseg.study.naming import name_file, name_files, name_from_tags, name_sequence


def verdict(naming):
    return "t1?" if naming.contrast_unknown else naming.sequence or ("other" if naming else "")


def test_real_descriptions(shared):
    with (shared / "data/series-descriptions.csv").open() as file:
        rows = list(csv.DictReader(file))
    right = 0
    for row in rows:
        said = verdict(name_sequence(row["description"])) or "other"
        silent = not any(w in row["description"].lower() for w in ("pre", "post", "gd", "gad"))
        unknown = said == "t1?" and silent and row["sequence"] in ("t1", "t1c")
        right += int(row["series"]) * (said == row["sequence"] or unknown)
    assert right / sum(int(row["series"]) for row in rows) >= 0.95


NAMES = {
    "t1": "t1n|T1 nativ|T1 sans gado|T1 sin contraste|T1 senza mdc|T1 ohne KM|T1 non-contrast"
    "|T1_precontrast|T1 PRE GD FLAIR|T1 без контраста|T1平扫|T1 w/o contrast|t1_pre",
    "t1?": "T1|T1 FLAIR|sT1W_3D_TFE|MPRAGE|Ax FSPGR BRAVO|t1_mprage_sag_p2_iso|sub-01_T1w|5: AX T1"
    "|postop_t1|preop_T1|t1_tirm_tra_dark-fluid|Brain W/WO contrast T1|t1_to_t1c|t1_masked"
    "|sub-c_T1w|t1 (1)|T1_unstripped|patient2_t1|t1_space_sag",
    "t1c": "t1c|T1ce|T1GD|t1_gd|T1+C|Ax T1 C+|T1 KM|t1_mpr_tra_KM|T1 avec injection"
    "|T1 con contraste"
    "|T1 mdc|T1 pós-contraste|Т1 с контрастом|T1增强|T1 造影|sub-01_ce-gad_T1w|cT1|T1wCE|T1Post"  # noqa: RUF001
    "|preop_t1c|t1c_in_t1|T1 Gadovist|T1_contrast|sub-01_ce-01_T1w|ceT1|t1-weighted post",
    "t2": "t2w|T2|t2_tse_tra|T2 PROPELLER|t2_spc_sag|patient1_t2|PAT1-T2|t2_space-T1w|T2 post gd"
    "|cohort1_t2|BraTS-PET-00001-t2w|sub-t1_T2w|t2_fs|Cardiff_T2",
    "flair": "t2f|FLAIR|T2 FLAIR|t2_tirm_tra_dark-fluid|t2_spc_da-fl_sag|3D_Brain_VIEW_FLAIR"
    "|flair_to_t1|test1_flair|T1042_flair|FLAIR +C|fla|t2_space_darkfluid",
    "other": "AAHead_Scout|SURVEY|ep2d_diff_ADC|T2 trace|SWI_Images|TOF_MIP|T1_map|t1c_seg|seg"
    "|t1_brainmask|T1c-label|Segmentation.seg|t1_bet_mask|uncertainty|CT|DSC perf|T1 GD SUB|PD",
    "": "image|patient1|scan_0001|MR000",
}


@pytest.mark.parametrize("expected", NAMES)
def test_spellings(expected):
    names = NAMES[expected].split("|")
    assert {name: verdict(name_file(name)) for name in names} == dict.fromkeys(names, expected)


@pytest.mark.parametrize("patient", ["T1", "T2-042", "GD", "seg_study_4", "PET 7", "post", "C"])
def test_what_all_files_share_names_no_sequence(patient):
    stems = [f"{patient}_{name}" for name in ("t1", "t1ce", "t2", "flair", "seg")]
    assert [verdict(n) for n in name_files(stems)] == ["t1?", "t1c", "t2", "flair", "other"]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"RepetitionTime": 9000, "EchoTime": 120, "InversionTime": 2500}, "flair"),
        ({"RepetitionTime": 4000, "EchoTime": 100}, "t2"),
        ({"RepetitionTime": 4000, "EchoTime": 100, "ScanningSequence": ["SE", "EP"]}, "other"),
        ({"RepetitionTime": 2300, "EchoTime": 3, "InversionTime": 900}, "t1?"),
        (
            {
                "SeriesDescription": "FLAIR",
                "RepetitionTime": 2000,
                "EchoTime": 9,
                "InversionTime": 800,
            },
            "t1?",
        ),
        ({"SeriesDescription": "axial", "ProtocolName": "t2_tse"}, "t2"),
        ({"SeriesDescription": "T1 pre", "ContrastBolusAgent": "Dotarem"}, "t1"),
        ({"SeriesDescription": "T1", "ImageType": ["ORIGINAL", "PRIMARY", "P"]}, "other"),
    ],
)
def test_tags(tags, expected):
    assert verdict(name_from_tags(tags)) == expected


def test_a_contrast_agent_in_the_tags_is_a_hint():
    naming = name_from_tags({"SeriesDescription": "T1", "ContrastBolusAgent": "Dotarem"})
    assert (naming.sequence, naming.contrast_unknown) == ("t1c", True)
