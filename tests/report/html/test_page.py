"""A reader's paths through the page, in a real browser."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from pycocotools.coco import COCO

import squares
from browser import GROUPS, assert_reads_well, chromium, firefox_tab, serious_faults, tab, view
from detbench.step import STEPS
from project import Project, detbench

pytestmark = pytest.mark.slow
HOSTILE = "=1|</script><img src=x onerror=document.title='hit'> %{y}"
PHONE = {"width": 375, "height": 700}
UNLABELLED, MISLABELLED = 4, 2
MACHINES = ("jetson", "laptop")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """`faint` scores a square 0.21 to 0.3, and HOSTILE knows no green. Some labels are lost, and some wrong."""
    project = Project(tmp_path_factory.mktemp("page"), clips=40, frames=2)
    project.add_model("faint", gain=0.3, box_width=12.5)
    project.add_model(HOSTILE, names=("red", "blue"))
    labels = project.labels["annotations"]
    for label in labels[3 * UNLABELLED :: 3][:MISLABELLED]:
        label["category_id"] = 3 - label["category_id"]
    del labels[: 3 * UNLABELLED : 3]
    project.labels["categories"].append({"id": 3, "name": "unused"})
    (project.folder / "squares" / "labels.json").write_text(json.dumps(project.labels))
    squares.write_coco(project.folder / "hard", clips=2)
    metadata = project.folder / "squares" / "metadata.csv"
    metadata.write_text(metadata.read_text().replace("left", HOSTILE))
    own = project.config["datasets"]["squares"]
    project.config["datasets"]["second"] = own | {"split": {"train": 0.4, "test": 0.6}}
    own |= {"metadata": "squares/metadata.csv", "group_by": "clip", "edge_cases": "hard/images"}
    project.config["benchmark"] = {"baselines": ["nearest"], "head_to_head_seconds": 2}
    project.config["requirements"] = {"p95_ms": 1000, "map": 70}
    project.prepare(*STEPS)
    project.add_model("broken").write_text("no")
    project.run(fails=True)
    return project


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


@pytest.fixture
def opened(browser, project):
    def open_at(options=None, **state):
        return tab(browser, project.folder / "results" / "report.html", state, **options or {})

    return open_at


def rows(project, table, model=""):
    own = project.table(table)
    return own[own.run_id.str.startswith(f"squares/{model}")]


def run_id(project, model):
    return rows(project, "comparison", model).run_id.item()


def clipboard(page):
    expect(page.locator("#status")).to_have_text("Copied.")
    return page.evaluate("navigator.clipboard.readText()")


def pasted(command, folder):
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    return subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )


def test_the_first_screen_has_the_verdict_and_leads_to_the_failed_run(opened):
    with opened({"viewport": {"width": 1280, "height": 720}}) as page:
        verdict = view(page, "verdict")
        expect(page.locator("header")).to_have_text(re.compile(r"bench: which model to ship\s*20\d\d-.* UTC"))
        expect(view(page, "advice").locator("h2")).to_have_text("Ship sharp")
        expect(view(page, "choice").locator(".label", has_text="Ship sharp")).to_be_in_viewport()
        expect(verdict.locator("tbody th")).to_have_text(["sharp", "faint", HOSTILE, "broken"])
        expect(verdict.locator("tbody td:nth-child(2)")).to_have_text(["recommended", "fail", "fail", "failed"])
        expect(verdict.locator("tbody tr").first).to_be_in_viewport()
        expect(verdict.locator("thead th").nth(2)).to_contain_text("p95 latency")
        expect(page.locator("details[open]")).to_have_count(0)
        verdict.get_by_role("button", name=re.compile("^fail")).first.click()
        expect(verdict.locator(".reasons")).to_contain_text("against at least 70.0")
        verdict.get_by_role("button", name="1 failed run").click()
        expect(view(page, "failed")).to_contain_text("broken, failed: resolve model failed")
        expect(view(page, "failed")).to_be_in_viewport()


def test_the_first_screen_answers_for_every_dataset_and_back_returns_to_the_last(opened):
    with opened() as page:
        answers = view(page, "answers").get_by_role("button")
        expect(answers).to_have_text([re.compile("^squares on localShip sharp"), re.compile("^second on local")])
        answers.last.click()
        expect(view(page, "advice")).to_contain_text("second: ")
        page.go_back()
        expect(view(page, "advice")).to_contain_text("squares: ")
        expect(answers.first).to_have_attribute("aria-current", "true")


def test_the_first_screen_draws_in_firefox(project):
    with firefox_tab(project.folder / "results" / "report.html") as send:
        script = "return [...document.querySelectorAll(arguments[0])].map((own) => own.textContent)"
        heading, marks, names = (
            send("/execute/sync", script=script, args=[f"[data-view={selector}"])
            for selector in ("advice] h2", "choice] .label", "verdict] tbody th")
        )
    assert heading == ["Ship sharp"] and len(marks) == 3 and "Ship sharp" in marks
    assert names == ["sharp", "faint", HOSTILE, "broken"]


def test_every_section_draws_and_names_stay_text(opened):
    with opened(open=GROUPS) as page:
        shown = page.locator("[data-view]:visible").evaluate_all("all => all.map(own => own.dataset.view)")
        assert shown == [
            *("answers", "advice", "choice"),
            *("verdict", "table", "failed", "warnings", "compare", "gallery", "errors", "confusion", "label_errors"),
            *("worst", "edge", "front", "stages", "classes", "subgroups", "curves", "leakage"),
        ]
        expect(view(page, "leakage")).to_contain_text("Leak not checked")
        for name in ("table", "stages", "front", "subgroups"):
            expect(view(page, name)).to_contain_text(HOSTILE)
        expect(view(page, "front").locator(".legendtext").filter(has_text=HOSTILE[:12])).to_have_count(1)
        assert page.locator("img[src=x]").count() == 0 and page.title() == "bench: detbench report"
        assert_reads_well(page)
        page.get_by_label("Dataset").select_option("second")
        expect(view(page, "leakage")).to_contain_text("on a split by frame")
        expect(view(page, "edge")).to_be_hidden()


def test_the_chart_plots_the_figures_that_are_judged(opened, project):
    runs = rows(project, "comparison").query("kind == 'model' and status == 'ok'")
    with opened() as page:
        chart = view(page, "choice").locator("svg")
        places = "all => all.map(own => [own.textContent, own.getCTM().e, own.getCTM().f])"
        x_ticks, y_ticks, marks = (chart.locator(name).evaluate_all(places) for name in (".x-tick", ".y-tick", ".sign"))
        limits = chart.locator("text.limit").evaluate_all(places)
        assert "log scale" in chart.text_content()
    # Each figure is read off the axes, as a reader would.
    x_axis = np.polyfit([x for _, x, _ in x_ticks], np.log([float(text) for text, *_ in x_ticks]), 1)
    y_axis = np.polyfit([y for *_, y in y_ticks], [float(text) for text, *_ in y_ticks], 1)
    read = {text[1:]: (np.exp(np.polyval(x_axis, x)), np.polyval(y_axis, y)) for text, x, y in marks}
    assert read == {
        run.model: pytest.approx((run.judged_p95_ms, 100 * run.map_corrected), rel=1e-3) for run in runs.itertuples()
    }
    assert [text for text, *_ in limits] == ["at most 1000 ms", "at least 70.0"]
    assert np.exp(np.polyval(x_axis, limits[0][1])) == pytest.approx(1000, rel=0.2)
    assert np.polyval(y_axis, limits[1][2]) == pytest.approx(70, abs=6)


def test_sorting_filtering_and_a_link_to_the_same_view(opened):
    with opened() as page:
        page.get_by_role("navigation").get_by_role("button", name="Runs").click()
        names = page.locator("table.comparison tbody th")
        page.get_by_role("button", name="mAP", exact=True).click()
        expect(names).to_have_text(["nearest-image baseline", HOSTILE, "faint", "sharp", "broken"])
        page.keyboard.press("Enter")
        expect(page.locator("table.comparison thead th")).to_have_count(7)
        expect(names).to_have_text(["sharp", "faint", HOSTILE, "nearest-image baseline", "broken"])
        page.get_by_label("Filter", exact=True).fill("FAIL onnx")
        expect(names).to_have_text(["faint", HOSTILE, "broken"])
        page.wait_for_url(re.compile("filter=FAIL"))
        page.reload()
        expect(names).to_have_text(["faint", HOSTILE, "broken"])
        expect(page.get_by_label("Filter", exact=True)).to_have_value("FAIL onnx")
        page.get_by_label("All columns").check()
        expect(page.get_by_role("columnheader", name="peak memory, MB")).to_be_attached()


def test_a_filter_shows_wherever_it_acts_and_is_cleared_there(opened):
    with opened(open="accuracy failures", filter="faint", kind="hit", **{"class": "red"}) as page:
        expect(view(page, "classes").locator("thead th")).to_have_text(["class", "faint"])
        view(page, "classes").get_by_role("button", name="Only runs with “faint”").click()
        expect(view(page, "classes").locator("thead th")).to_have_count(4)
        filters = view(page, "gallery").locator(".filters button")
        expect(filters).to_have_text(["Class: red ✕", "Outcome: hits ✕", "Clear all"])
        filters.last.click()
        expect(page.locator(".filters")).to_have_count(0)


def test_classes_and_subgroups_open_with_the_weakest(opened, project):
    classes = rows(project, "per_class", "faint").dropna(subset="ap").sort_values("ap")
    lowest = rows(project, "subgroups", "faint")["map"].min()
    with opened(open="runs accuracy", filter="faint", columns="all") as page:
        names = view(page, "classes").locator("tbody th")
        expect(names).to_have_text([re.compile(f"^{name} ") for name in classes["class"]])
        expect(view(page, "classes")).to_contain_text(
            f"faint: {classes['class'].iloc[0]}, AP {100 * classes.ap.min():.1f}"
        )
        page.get_by_label("Order").select_option("strongest")
        expect(names.first).to_contain_text(classes["class"].iloc[-1])
        expect(view(page, "subgroups")).to_contain_text(
            re.compile(f"Weakest subgroup for faint: .*, {100 * lowest:.1f}")
        )
        column = page.locator("table.comparison thead th").all_inner_texts().index("mAP in weakest subgroup")
        expect(page.locator("table.comparison td").nth(column - 1)).to_have_text(f"{100 * lowest:.1f}")


def test_an_address_from_other_results_falls_back(opened):
    stale = dict.fromkeys(
        ["dataset", "hardware", "a", "b", "run", "class", "confidence", "picture", "cell", "order"], "gone"
    )
    with opened(open=GROUPS, sort="constructor", **stale) as page:
        expect(view(page, "compare")).to_contain_text("A is sharp, and B is faint.")


def test_the_filtered_table_and_the_command_can_be_taken_away(opened, project):
    with opened(open="runs", filter="fail", sort="map") as page:
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert download.value.suggested_filename == "squares-runs.csv"
        saved = download.value.path().read_text("utf-8-sig")
        page.get_by_role("button", name="Copy Markdown").click()
        markdown = clipboard(page).splitlines()
        view(page, "verdict").get_by_role("button", name="Copy the command").click()
        assert clipboard(page).startswith(f"cd {Path.cwd()} && detbench run {project.folder}/bench.yaml -d ")
    table = list(csv.DictReader(io.StringIO(saved)))
    assert [row["run"] for row in table] == [f"'{HOSTILE}", "faint", "broken"]
    faint = rows(project, "comparison", "faint").iloc[0]
    figures = [float(table[1][name]) for name in ("mAP", "expected mAP", "expected mAP: low", "p95 latency, ms")]
    assert figures == pytest.approx([*(100 * faint[["map", "map_corrected", "map_low"]]), faint.judged_p95_ms])
    assert (table[1]["dataset"], table[1]["run id"], table[2]["mAP"]) == ("squares", faint.run_id, "")
    assert len(markdown) == 5 and len({len(re.split(r"(?<!\\)\|", line)) for line in markdown}) == 1
    assert r"\<img" in markdown[2]


def test_two_runs_are_compared_as_the_tables_have_them(opened, project):
    a, b = run_id(project, "sharp"), run_id(project, "faint")
    pair = project.table("pairwise").set_index(["a", "b"]).loc[a, b]
    hits = {
        model: set(rows(project, "objects", model).query("outcome == 'hit'").label_id) for model in ("sharp", "faint")
    }
    red = {model: rows(project, "per_class", model).set_index("class").ap["red"] for model in hits}
    with opened(open="compare", a=a, b=b) as page:
        section = view(page, "compare")
        expect(section).to_contain_text(
            f"{100 * pair['diff']:+.1f} ({100 * pair.diff_low:+.1f} to {100 * pair.diff_high:+.1f}) mAP"
        )
        expect(section).to_contain_text(
            f"{pair.time_ratio:.2f} ({pair.time_ratio_low:.2f} to {pair.time_ratio_high:.2f}) times as long"
        )
        row = section.get_by_role("row", name=re.compile("^red"))
        expect(row.locator("td").first).to_have_text(f"{100 * (red['sharp'] - red['faint']):+.1f}")
        expect(row).to_have_class("strong")
        expect(section.get_by_role("row", name=re.compile("camera = right"))).to_contain_text(" to +")
        expect(section).to_contain_text(f"sharp finds {len(hits['sharp'] - hits['faint'])} objects that faint misses")
        expect(section).to_contain_text("faint finds 0 objects that sharp misses")
        section.locator(".tiles button").first.click()
        expect(page.locator("dialog figure").first.locator(".chosen")).to_have_class(re.compile("hit"))
        expect(page.locator("dialog figure").last.locator(".chosen")).to_have_class(re.compile("missed"))
        page.keyboard.press("Escape")
        page.get_by_label("Run A").select_option(b)
        page.get_by_label("Run B").select_option(a)
        expect(section).to_contain_text(f"({-100 * pair.diff_high:+.1f} to {-100 * pair.diff_low:+.1f}) mAP")


def test_choosing_a_leaves_b_and_the_copied_gate_runs_anywhere(opened, project, tmp_path):
    with opened(open="compare") as page:
        section = view(page, "compare")
        page.get_by_label("Run A").select_option(label=HOSTILE)
        expect(section).to_contain_text(f"A is {HOSTILE}, and B is faint.")
        section.get_by_role("button", name="Swap A and B").click()
        expect(section).to_contain_text(f"A is faint, and B is {HOSTILE}.")
        section.get_by_role("button", name="Copy the command").click()
        result = pasted(clipboard(page), tmp_path)
    assert result.returncode == 1 and "faint" in result.stdout, result.stderr


def test_the_slider_moves_precision_recall_and_the_boxes_together(opened, project):
    red = rows(project, "per_class", "faint").set_index("class").loc["red"]
    listed = pd.concat(rows(project, table, "faint") for table in ("objects", "low_score_objects"))
    hits = listed[(listed["class"] == "red") & (listed.outcome == "hit")].score
    with opened(open="failures", run=run_id(project, "faint"), kind="missed", **{"class": "red"}) as page:
        gallery = view(page, "gallery")
        expect(gallery).to_contain_text(
            f"At confidence 0.25: precision {red.precision:.0%}, recall {red.recall:.0%} for"
        )
        for key, threshold in (("ArrowLeft", 0.2), ("ArrowRight", 0.25), ("End", 0.95)):
            page.get_by_label("Confidence").press(key)
            found = (hits >= threshold).sum()
            expect(gallery).to_contain_text(re.compile(f"At confidence {threshold}: .* recall {found / red.boxes:.0%}"))
            expect(gallery).to_contain_text(re.compile(rf"\D{red.boxes - found} objects? in the pictures"))


def test_a_cell_opens_its_examples_and_a_crop_its_whole_image(opened, project):
    faint = rows(project, "objects", "faint").query("outcome in ('missed', 'false_positive')")
    odd_clip = faint.file.str[4:6].astype(int) % 2 == 1
    with opened(open="accuracy") as page:
        gallery = view(page, "gallery")
        view(page, "classes").get_by_role("row", name=re.compile("^green")).get_by_role("button").nth(1).click()
        expect(gallery).to_contain_text(f"{(faint['class'] == 'green').sum()} objects in the pictures")
        expect(gallery).to_be_in_viewport()
        view(page, "subgroups").get_by_role("row", name=re.compile("camera = right")).locator("button").nth(1).click()
        expect(gallery).to_contain_text(f"{(~odd_clip).sum()} objects in the pictures")

        page.get_by_label("Confusion of").select_option(run_id(project, "sharp"))
        swaps = rows(project, "confusion", "sharp").dropna(subset=["true_class", "predicted_class"])
        swap = swaps.query("true_class != predicted_class").iloc[0]
        row = view(page, "confusion").get_by_role("row", name=re.compile(f"^{swap.true_class}"))
        row.get_by_role("button", name=str(swap["count"]), exact=True).first.click()
        caption = re.compile(f"✗ {swap.predicted_class} .*: false positive, labelled {swap.true_class}")
        expect(gallery.locator(".tiles li")).to_have_text([caption] * swap["count"])

        gallery.locator(".tiles button").first.click()
        whole = page.locator("dialog")
        assert whole.locator(".frame").bounding_box()["height"] > 400
        expect(whole.locator(".legend li")).to_have_text(["✗ false positive", "✓ hit", "\N{MINUS SIGN} missed label"])
        looks = whole.locator(".frame .box").evaluate_all("all => all.map(box => getComputedStyle(box).borderStyle)")
        assert sorted(looks) == ["dashed", "double", "solid", "solid"]
        page.wait_for_url(re.compile("picture=gallery"))
        page.reload()
        expect(whole.locator(".frame .box > span")).to_have_count(4)


def test_the_viewer_turns_and_zooms_and_back_closes_it(opened):
    with opened(open="accuracy") as page:
        cell = view(page, "classes").get_by_role("row", name=re.compile("^green")).get_by_role("button").nth(1)
        cell.click()
        tiles, viewer = view(page, "gallery").locator(".tiles button"), page.locator("dialog")
        tiles.first.click()
        viewer.get_by_role("button", name="Next").click()
        expect(viewer.locator("h2")).to_have_text(tiles.nth(1).inner_text().strip())
        expect(viewer.locator("#position")).to_contain_text("2 of ")
        for _ in range(2):
            page.keyboard.press("ArrowLeft")
        expect(viewer.locator("#position")).to_have_text(re.compile(r"^(\d+) of \1$"))
        before = viewer.locator(".chosen").bounding_box()
        viewer.get_by_role("button", name="Zoom in").click()
        page.keyboard.press("+")
        assert viewer.locator(".chosen").bounding_box()["width"] == pytest.approx(4 * before["width"], rel=0.05)
        expect(viewer.locator(".chosen")).to_be_in_viewport(ratio=0.7)
        page.go_back()
        expect(viewer).to_be_hidden()
        expect(tiles.first).to_be_in_viewport()
        tiles.first.click()
        viewer.get_by_role("button", name="Close").click()
        page.wait_for_function("!history.state?.isPicture")
        page.go_back()
        expect(view(page, "gallery")).to_be_hidden()
        expect(cell).to_be_in_viewport()


def test_on_a_phone_no_tag_covers_the_chosen_object(opened, project):
    with opened({"viewport": PHONE}, open="failures", kind="any", run=run_id(project, "faint")) as page:
        view(page, "gallery").locator(".tiles button").first.click()
        for _ in range(12):
            (tag,) = (own.bounding_box() for own in page.locator("dialog .frame .box > span:visible").all())
            box = page.locator("dialog .chosen").bounding_box()
            assert tag["y"] + tag["height"] <= box["y"] + 1 or tag["y"] >= box["y"] + box["height"] - 1
            page.get_by_role("button", name="Next").click()


def test_label_errors_are_marked_and_downloaded_as_coco(opened, project):
    listed = project.table("label_errors").query("dataset == 'squares'")
    with opened(open="failures") as page:
        section = view(page, "label_errors")
        tiles = section.locator(".tiles li")
        assert 0 < tiles.filter(has_text="no label").count() <= UNLABELLED
        assert tiles.filter(has_text="labelled").count() <= MISLABELLED
        tiles.first.get_by_role("combobox").select_option("label is right")
        tiles.nth(1).get_by_role("button").click()
        page.locator("dialog").get_by_role("combobox").select_option("label is wrong")
        page.keyboard.press("Escape")
        page.wait_for_function("!location.hash.includes('picture')")
        page.reload()
        expect(section).to_contain_text(f"2 of {len(listed)} reviewed.")
        files = []
        for name in (f"Download all {len(listed)}", "Download those marked wrong"):
            with page.expect_download() as download:
                section.get_by_role("button", name=name).click()
            assert download.value.suggested_filename.startswith("squares-")
            files.append(COCO(download.value.path()))
    every, confirmed = files
    found = [
        (every.imgs[own["image_id"]]["file_name"], every.cats[own["category_id"]]["name"], *own["bbox"])
        for own in every.anns.values()
    ]
    assert found == list(listed[["file", "class", "x", "y", "width", "height"]].itertuples(index=False, name=None))
    assert {image["width"] for image in every.imgs.values()} == {squares.WIDTH}
    assert [own["attributes"]["review"] for own in every.anns.values()][:2] == ["label is right", "label is wrong"]
    assert [own["bbox"] for own in confirmed.anns.values()] == [every.anns[2]["bbox"]]


def test_the_keyboard_reaches_the_examples(opened):
    with opened() as page:
        for _ in range(9):
            page.keyboard.press("Tab")
        expect(page.locator(":focus")).to_have_text("Accuracy")
        for key in ("Enter", "Tab", "Tab", "Tab", "ArrowDown", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(view(page, "gallery").locator(".sentences")).to_contain_text("for faint (")
        view(page, "gallery").locator(".tiles button").first.press("Enter")
        expect(page.locator("dialog")).to_be_visible()
        page.keyboard.press("Escape")
        expect(view(page, "gallery").locator(".tiles button").first).to_be_focused()


@pytest.mark.parametrize(
    ("options", "background"),
    [({}, "rgb(255, 255, 255)"), ({"color_scheme": "dark", "viewport": PHONE}, "rgb(20, 24, 29)")],
)
def test_it_fits_the_screen_and_axe_finds_no_serious_fault(opened, options, background):
    with opened(options, open=GROUPS) as page:
        assert_reads_well(page)
        expect(page.locator("body")).to_have_css("background-color", background)
        assert serious_faults(page) == []
        view(page, "gallery").locator(".tiles button").first.click()
        assert serious_faults(page) == []


def test_printing_unfolds_everything_and_folds_it_again(opened):
    with opened({"color_scheme": "dark"}) as page:
        page.evaluate("addEventListener('beforeprint', () => (window.printed = document.body.innerText))")
        assert page.pdf().count(b"/Type /Page\n") > 3
        assert "Objects that only one finds" in page.evaluate("printed")
        expect(page.locator("details[open]")).to_have_count(0)


def test_each_machine_of_merged_results_has_its_own_verdict(browser, project, tmp_path):
    for name in MACHINES:
        shutil.copytree(project.folder / "results", tmp_path / name, symlinks=True)
    assert detbench("merge", tmp_path / "laptop", tmp_path / "jetson", "-d", tmp_path / "both").returncode == 0
    with tab(browser, tmp_path / "both" / "results" / "report.html", {"open": "speed"}) as page:
        answers = view(page, "answers").get_by_role("button")
        expect(answers).to_contain_text(
            [f"{name} on local@{own}" for name in ("squares", "second") for own in MACHINES]
        )
        expect(view(page, "stages")).to_contain_text("jetson")
        answers.nth(1).click()
        expect(page.get_by_label("Hardware")).to_have_value("local@laptop")
        expect(view(page, "advice").locator("h2")).to_have_text("Ship sharp")
        expect(view(page, "stages")).not_to_contain_text("jetson")
        page.get_by_label("Hardware").select_option("*")
        expect(view(page, "choice").locator("svg")).to_have_count(2)
        expect(view(page, "front").locator(".chart")).to_have_count(2)


def test_a_copy_to_share_has_no_pictures_and_all_the_figures(browser, project, tmp_path):
    shared = tmp_path / "shared.html"
    assert detbench("report", project.folder, "--no-pictures", "-o", shared).returncode == 0
    jpeg = '"/9j/'
    assert jpeg in (project.folder / "results" / "report.html").read_text() and jpeg not in shared.read_text()
    with tab(browser, shared, {"open": GROUPS}) as page:
        expect(page.locator("img")).to_have_count(0)
        expect(view(page, "gallery")).to_contain_text(re.compile("precision 9.*This report has no pictures", re.S))
        expect(view(page, "label_errors").get_by_role("row").nth(1).get_by_role("combobox")).to_be_visible()
    shared.write_text("my notes")
    refused = detbench("report", project.folder, "-o", shared)
    assert refused.returncode == 2 and shared.read_text() == "my notes"
