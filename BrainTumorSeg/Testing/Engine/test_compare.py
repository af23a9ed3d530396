"""`tumorseg compare`: its settings, its figures, and one real comparison."""

import csv
import shutil
from xml.etree import ElementTree

import pytest

from tumorseg.cli import main
from tumorseg.compare.run import write_comparison
from tumorseg.compare.settings import combinations
from tumorseg.compare.table import summarise
from tumorseg.measure.metrics import Score
from tumorseg.options import Options
from tumorseg.regions import Region
from tumorseg.result import Result, read_result


def result(*dices, seconds=1.0):
    scores = [Score(dice, 10 * dice, None, dice / 2, 20 * dice, 1, 0, 0) for dice in dices]
    metrics = dict.fromkeys(Region) | dict(zip(Region, scores, strict=False))
    return Result(metrics=metrics, timings_s={"total": seconds})


def table(folder):
    with (folder / "comparison.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_settings_are_every_combination_on_top_of_the_options_given():
    varied = {"model": ["a", "a+b", "a"], "postprocess": ["on", "off"]}
    settings = combinations(Options(quality="fast"), varied)
    assert len({setting.folder_name for setting in settings}) == len(settings) == 4
    assert settings[-1].name == "model a+b, postprocess off"
    assert settings[-1].options == Options(models=("a", "b"), quality="fast", postprocess=False)
    assert [setting.options for setting in combinations(Options(), {})] == [Options()]


@pytest.mark.parametrize(
    ("varied", "cause"),
    [
        (["colour", "red"], "not 'colour'"),
        (["quality"], "needs the values"),
        (["quality", "fast", "best"], "not 'best'"),
        (["postprocess", "yes"], "on or off"),
        (["model", "no-such-model"], "no-such-model"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, capsys, varied, cause):
    assert main(["compare", str(tmp_path), "-o", str(tmp_path / "out"), "--vary", *varied]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_regions_are_averaged_first_and_studies_then():
    studies = {"a": result(0.9, 0.6, 0.3, seconds=30), "b": result(0.1), "c": result(1, 0.7, 0.7)}
    (row,) = summarise({"only": studies})
    expected = {
        "dice": 0.5,
        "lesion_dice": 0.25,
        "median_average_dice": 0.6,
        "median_average_hd95": 6,
        "TC_dice": 0.65,
        "seconds": 1,
        "worst_dice": 0.1,
        "worst_study": "b",
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_a_setting_gains_nothing_by_failing_on_a_hard_study(tmp_path):
    rows = summarise(
        {
            "sound": {"easy": result(0.9), "hard": result(0.1)},
            "=<b>frail": {"easy": result(0.8), "hard": None},
            "broken": {"easy": None, "hard": Result()},
        }
    )
    assert [(row.get("dice"), row["unscored"]) for row in rows] == [(0.9, 0), (0.8, 1), (None, 2)]
    write_comparison(tmp_path, rows, ["a", "b", "c"])
    assert table(tmp_path)[1]["setting"] == "'=<b>frail"
    assert "<b>frail" not in (tmp_path / "comparison.html").read_text(encoding="utf-8")
    marks = ElementTree.parse(tmp_path / "comparison.svg").findall("{*}circle[@r='9']")
    assert len(marks) == 2 and float(marks[0].get("cy")) < float(marks[1].get("cy"))


def test_a_cohort_without_references_is_refused(phantom_study, tmp_path, capsys):
    shutil.copytree(phantom_study, tmp_path / "a", ignore=shutil.ignore_patterns("seg*"))
    assert main(["compare", str(tmp_path), "-o", str(tmp_path / "out")]) == 2
    assert "has a reference" in capsys.readouterr().err


@pytest.mark.slow
def test_a_real_comparison_and_its_resumption(val_case, tmp_path):
    line = ["compare", str(val_case.parent), "-o", str(tmp_path), "--quality", "fast"]
    assert main([*line, "--vary", "postprocess", "on", "off"]) == 0
    first = table(tmp_path)
    assert [row["setting"] for row in first] == ["postprocess on", "postprocess off"]
    unfiltered = read_result(next(tmp_path.glob(f"postprocess-off*/{val_case.name}")))
    assert unfiltered.options["postprocess"] is False and not unfiltered.candidates
    assert float(first[1]["WT_dice"]) == round(unfiltered.metrics[Region.WT].dice, 4)
    assert main([*line, "--vary", "postprocess", "on", "off"]) == 0
    assert table(tmp_path) == first
    assert float(first[1]["WT_dice"]) > 0.5
