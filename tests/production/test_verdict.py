"""Production from its files to the verdict, with the real encoder. In the dark, these squares cannot be seen."""

import cv2
import pytest

import detbench
import squares
from browser import view, whole_report
from project import Project

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("dinov2")]


def write_frame(path, seed, is_dark):
    image = squares.draw(seed)[0]
    cv2.imwrite(
        str(path), image * 0 + image.mean(axis=2, keepdims=True).astype("uint8") // 3 if is_dark else image // 2 + 70
    )


def planted(folder, scored_dark, production_dark):
    """Of 60 images on each side."""
    project = Project(folder, side=squares.SIDE, clips=60)
    (folder / "live").mkdir()
    for seed, image in enumerate(project.labels["images"]):
        write_frame(folder / "squares" / "images" / image["file_name"], seed, seed < scored_dark)
        write_frame(folder / "live" / f"{seed}.png", 1000 + seed, seed < production_dark)
    project.config["datasets"]["squares"]["production"] = "live"
    project.config["requirements"] = {"allow": ["collapsed"]}
    return project


def summary(project):
    return " ".join(detbench.load(project.folder).summary.split())


def test_the_same_mix_changes_nothing(tmp_path):
    project = planted(tmp_path, 12, 12)
    (row,) = project.run_here().itertuples()
    assert (row.production_map, row.production_map_low) == pytest.approx((row.map, row.map_low)) and row.recommended
    assert "no share clearly differs" in summary(project)


def test_a_large_difference_that_may_be_chance_is_still_named(tmp_path):
    project = planted(tmp_path, 18, 31)
    project.run_here()
    assert "52% of production falls under low light, and 30% of the test set. With 60 scored" in summary(project)


def test_another_mix_is_reweighted_and_held_to_the_requirement(tmp_path):
    project, truth = planted(tmp_path / "a", 12, 45), planted(tmp_path / "b", 45, 0)
    del truth.config["datasets"]["squares"]["production"]
    project.config["requirements"]["map"] = 60
    project.prepare("predict", "score", "time", "fetch_encoder", "sample_production", "embed")
    project.run()
    row, true_map = project.row("sharp"), truth.run_here()["map"][0]
    assert row["production_map_low"] < true_map < row["production_map_high"] < 0.6 < row["map_low"]
    assert row["verdict"] == "fail" and "fails on expected mAP in production" in summary(project)
    assert "75% of production is dark, and 20% of the test set" in summary(project)
    shares = project.table("coverage").set_index("condition").loc["lighting: dark"]
    assert (shares.production_share, shares.scored_share, shares.differs, shares.covered) == (0.75, 0.2, True, True)
    with whole_report(project.folder / "results") as page:
        assert "production 75%, test set 20%; 12 scored; differs" in view(page, "production").inner_text()
        assert (
            page.locator("[data-pictures=to_label] img").count() == project.table("production_images").label_rank.max()
        )


def test_what_is_not_covered_gets_no_figure_and_no_recommendation(tmp_path):
    project = planted(tmp_path, 0, 24)
    (row,) = project.run_here().itertuples()
    assert project.table().production_map.isna().all() and (row.verdict, row.recommended) == ("unsure", False)
    assert "40% of production is dark, and 0% of the test set" in summary(project).partition("Verdict")[2]
    images = project.table("production_images").assign(is_dark=lambda table: table.file.str[:-4].astype(int) < 24)
    assert images.nsmallest(8, "similarity").is_dark.all() and images.query("label_rank == 1").is_dark.all()

    project.config["requirements"]["allow"].append("coverage")
    assert project.run_here().recommended.all() and not project.ran
    assert "but production coverage is waived" in summary(project)
    for seed in range(24):
        (tmp_path / "live" / f"{seed}.png").unlink()
    assert project.run_here().production_map.notna().all() and not project.ran["predict"] + project.ran["score"]
