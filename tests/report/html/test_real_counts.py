"""On real images and detectors, every count on the page agrees with the others, and with the tables."""

import re

import pytest
from playwright.sync_api import expect

from browser import view, whole_report
from project import Project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory, real_data):
    """The export's own split leaks, and its riders are labelled `cyclist`."""
    project = Project(tmp_path_factory.mktemp("counts"))
    scope = {"split": "given", "score_split": "val", "score_classes": ["car", "person", "truck"]}
    project.config["datasets"] = {
        "traffic": {"path": str(real_data / "traffic-yolo"), "classes": {"people": "person"}, **scope}
    }
    project.config["models"] = {
        name: {"family": family, "weights": str(real_data / "models" / f"{name}.onnx"), "trained_on": "none"}
        for name, family in (("yolox_nano", "yolox"), ("yolov5n", "yolov5"))
    }
    project.config["benchmark"]["preprocessing"] = ["native"]
    project.run_here()
    return project


@pytest.fixture(scope="module")
def page(project):
    with whole_report(project.folder / "results") as own:
        expect(view(own, "gallery")).to_contain_text("The pictures are all ")
        yield own


def numbers(pattern, text):
    return [int(word.replace(",", "")) for word in re.search(pattern, text).groups()]


def pictured(page):
    return numbers(r"([\d,]+) objects? in the pictures", view(page, "gallery").inner_text())[0]


def counted(page):
    return numbers(r"([\d,]+) hits?, ([\d,]+) missed labels? and ([\d,]+) false", view(page, "gallery").inner_text())


@pytest.mark.parametrize("name", ["confusion", "errors"])
def test_each_cell_opens_as_many_examples_as_it_counts(page, name):
    cells = view(page, name).locator("td button")
    assert cells.count() > 8
    for place in range(cells.count()):
        number = int(cells.nth(place).inner_text().replace(",", ""))
        cells.nth(place).click()
        assert pictured(page) == number


def test_the_gallery_the_errors_and_the_tables_agree(page, project):
    view(page, "errors").locator("td button").first.click()
    run = page.locator("[data-state=run]").first.input_value()
    objects, confusion, errors = (
        project.table(name).query(f"run_id == '{run}'") for name in ("objects", "confusion", "errors")
    )
    hits, missed, wrong = (int((objects.outcome == own).sum()) for own in ("hit", "missed", "false_positive"))
    assert counted(page) == [hits, missed, wrong]
    assert numbers(r"has ([\d,]+) false positives and ([\d,]+) missed", view(page, "errors").inner_text()) == [
        wrong,
        missed,
    ]
    assert errors.query("type != 'missed'")["count"].sum() == wrong
    off = confusion[confusion.true_class != confusion.predicted_class]
    assert [off.dropna(subset=side)["count"].sum() for side in ("true_class", "predicted_class")] == [missed, wrong]


@pytest.mark.parametrize("name", ["", "car"])
def test_precision_and_recall_follow_the_subgroup(page, project, name):
    view(page, "errors").locator("td button").first.click()
    gallery = view(page, "gallery")
    gallery.get_by_role("combobox", name="Class").select_option(name)
    whole, by_attribute = counted(page), {}
    for row in project.table("subgroups").drop_duplicates(["attribute", "value"]).itertuples():
        gallery.get_by_role("combobox", name="Subgroup").select_option(f"{row.attribute} = {row.value}")
        hits, missed, wrong = counted(page)
        assert name or hits + missed == row.boxes
        for kind, number in (("hit", hits), ("missed", missed), ("false_positive", wrong)):
            gallery.get_by_role("combobox", name="Outcome").select_option(kind)
            assert pictured(page) == number
        by_attribute.setdefault(row.attribute, []).append((hits, missed, wrong))
    assert list(map(sum, zip(*by_attribute["lighting"], strict=True))) == whole


def test_no_likely_label_error_is_a_labelled_rider(project, real_data):
    errors = project.table("label_errors")
    assert len(errors) > 5
    for row in errors.itertuples():
        labels = (real_data / "traffic-yolo" / row.file.replace("images", "labels")).with_suffix(".txt").read_text()
        for label, x, y, width, height in (map(float, line.split()) for line in labels.splitlines()):
            across = abs((row.x + row.width / 2) / row.image_width - x) < width / 4
            is_as_large = 0.5 < row.height / row.image_height / height < 1.2
            is_inside = abs((row.y + row.height / 2) / row.image_height - y) < height / 2
            assert not (label in (0, 2) and across and is_inside and is_as_large), row


def test_leaked_pairs_stand_as_pairs_with_their_count(page, project):
    pairs, section = project.table("leaked_pairs"), view(page, "leakage")
    expect(section).to_contain_text(f"{len(pairs)} leaked pairs")
    section.locator(".pairs li").nth(1).get_by_role("button").first.click()
    shown = page.locator("dialog .frame").evaluate_all("all => all.map(own => own.ariaLabel)")
    assert shown == [pairs.file[1], pairs.other_file[1]]
    page.keyboard.press("Escape")
