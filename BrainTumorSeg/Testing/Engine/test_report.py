"""The report: what it says, what it shows, and that it needs nothing else."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import SimpleITK as sitk
from findings import OBLIQUE, TUMOUR_MM, made_up, tumour

from tumorseg.evaluation import scored
from tumorseg.export.pictures import AXIAL, CORONAL, SAGITTAL, Painter, thumbnail
from tumorseg.export.report import write_report
from tumorseg.measure.lesions import Candidate
from tumorseg.measure.terminology import COLOURS
from tumorseg.regions import Region
from tumorseg.result import NOTHING_FOUND, ModelUsed
from tumorseg.sequences import Sequence

RESULT, CONTENTS = made_up()


class Page(HTMLParser):
    def __init__(self, result, contents, folder):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        write_report(result, contents, folder / "report.html")
        self.feed((folder / "report.html").read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f" {data}"


def test_the_report_says_what_was_found_and_how(tmp_path):
    candidate = Candidate(1, Region.ET, 0.07, 0.66, "smaller than 0.1 ml", "right", (0, 0, 0))
    reference = replace(made_up([Region.WT])[1].segmentation, reading="read as binary")
    result = scored(RESULT, CONTENTS.segmentation, reference, "truth.nii", "t1c")
    page = Page(replace(result, candidates=(candidate,)), CONTENTS, tmp_path)
    for words in (
        *(f"{volume_ml:.1f} ml" for volume_ml in RESULT.volumes_ml.values()),
        *("Left", "Right smaller than 0.1 ml 0.07 ml 0.66", "1.000 0.0 mm", "read as binary"),
        *("not assessed in the reference", "Made-up adults", RESULT.engine_version),
        *("Automatic result, not edited", "not a medical device"),
    ):
        assert words in page.text
    assert len(page.links) > 20 and all(link.startswith("data:image/") for link in page.links)


def test_no_side_is_named_where_the_headers_cannot_tell(tmp_path):
    turn = sitk.Euler3DTransform((0, 0, 0), 0, 0, np.pi)
    placement = replace(CONTENTS.placement, transforms=dict.fromkeys(CONTENTS.images, turn))
    result = RESULT.measuring(CONTENTS.segmentation, placement)
    turned = Page(result, replace(CONTENTS, placement=placement), tmp_path)
    assert not {"R", "Left", "Right", "None"} & set(turned.text.split())
    assert {"R", "Left"} <= set(Page(RESULT, CONTENTS, tmp_path).text.split())


def test_users_text_stays_text(tmp_path):
    text = """Zoë's "<script>alert(1)</script>" {{ 7 * 7 }} &amp;"""
    result = replace(
        RESULT,
        sequences={Sequence.T1C: text},
        warnings=(text,),
        models=(ModelUsed(text, 1, "", text),),
    )
    page = Page(result, CONTENTS, tmp_path)
    assert page.text.count(text) == 4 and "script" not in page.tags


def test_what_was_not_assessed_or_not_found_is_said(tmp_path):
    result, contents = made_up([Region.WT], sequences={Sequence.FLAIR: "flair.nii"})
    assert Page(result, contents, tmp_path).text.count("Not assessed without T1c") == 2
    empty = tumour(OBLIQUE, (900, 0, 0))
    result = RESULT.measuring(empty, CONTENTS.placement)
    assert NOTHING_FOUND in Page(result, replace(CONTENTS, segmentation=empty), tmp_path).text


def test_a_lesion_that_leaves_the_scan_is_at_least(tmp_path):
    cut = tumour(OBLIQUE, OBLIQUE.points(np.array([23, 30, 25])))
    result = RESULT.measuring(cut, CONTENTS.placement)
    page = Page(result, replace(CONTENTS, segmentation=cut), tmp_path)
    assert f"at least {result.volumes_ml[Region.WT]:.1f} ml" in page.text


@pytest.mark.parametrize("sequence", [Sequence.T1C, Sequence.FLAIR])
@pytest.mark.parametrize(
    ("view", "expected_mm"), [(AXIAL, (25, 10)), (CORONAL, (25, -5)), (SAGITTAL, (10, -5))]
)
def test_outlines_lie_on_the_tumour_with_the_patients_left_on_the_right(
    sequence, view, expected_mm
):
    painter = Painter(CONTENTS)
    plane = painter.plane(view, np.array(TUMOUR_MM), view.extent_mm[0])
    bright = np.array(painter.grey(sequence, plane)) > 180
    outline = (np.array(painter.outlines(plane).convert("RGB")) == COLOURS["WT"]).all(axis=-1)
    for pixels in (bright, outline):
        from_middle = np.argwhere(pixels).mean(axis=0) - np.array(pixels.shape) / 2
        assert from_middle[::-1] == pytest.approx(expected_mm, abs=1.5)


def test_the_thumbnail_cuts_through_all_three_regions():
    colours = {colour for _, colour in thumbnail(CONTENTS).getcolors(1000)}
    assert colours >= {COLOURS[region] for region in Region}
