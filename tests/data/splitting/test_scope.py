"""`score_split` and `where`, from the config to the results."""

import json
import shutil
from pathlib import Path

import pytest

from detbench.base.errors import UserError
from detbench.config.load import load_config
from detbench.report.text.terminal import summarise
from detbench.results.store import ResultTables
from project import Project
from reading import prepared_folder, read_dataset

SPLITS = ["train"] * 4 + ["val"] * 4 + ["test"] * 4
SITES = ["North", "south", "North", "east", "North", "south", "south", "", "North", "North", "south", "south"]


def name(clip):
    return f"clip{clip:02d}_frame0.png"


@pytest.fixture
def project(tmp_path):
    """The labels of `val` and of the south are half as wide as their squares, so no detection hits them."""
    project = Project(tmp_path)
    folder = tmp_path / "squares"
    for box in project.labels["annotations"]:
        if SPLITS[box["image_id"] - 1] == "val" or SITES[box["image_id"] - 1] == "south":
            box["bbox"][2] = 6
    (folder / "labels.json").write_text(json.dumps(project.labels))
    rows = [f"{name(clip)},{SPLITS[clip]},{SITES[clip]},{clip % 2}.0,c{clip % 8}" for clip in range(12)]
    (folder / "table.csv").write_text("\n".join(["file,split,site,night,clip", *rows]))
    project.config["datasets"]["squares"] |= {"split": "squares/table.csv", "metadata": "squares/table.csv"}
    return project


def run(project, **keys):
    """The rows by model, and the closing summary."""
    project.config["datasets"]["squares"] |= keys
    rows = project.run_here().set_index("model")
    return rows, " ".join(summarise(ResultTables.load(project.folder / "results"), Path("report.html")).split())


def timed(project):
    return set(project.table("timing_samples").file)


def test_each_split_can_be_scored_and_is_named(project):
    project.config["benchmark"]["baselines"] = ["nearest"]
    rows, text = run(project, score_split="Valid")
    assert (rows.split["sharp"], rows["map"]["sharp"], rows.images["nearest"]) == ("val", 0, 4)
    assert timed(project) == set(map(name, range(4, 8)))
    assert "the val split" in text and "no threshold is chosen on it" in text

    project.config["models"]["sharp"]["trained_on"] = "squares/table.csv"
    rows, text = run(project, score_split="train")
    assert "The train split is scored" in text and "fail leak check: 4 of 4 scored images" in text
    assert rows["map"]["nearest"] < 0.5 and "leak:" not in text
    assert timed(project) == set(map(name, range(4)))
    assert project.planner._datasets[0].data.calibration[1] == "scored"


def test_where_narrows_what_is_scored_and_timed_but_moves_no_image(project):
    rows, text = run(project, where={"Site": "north"})
    assert (rows["map"]["sharp"], rows.images["sharp"], timed(project)) == (pytest.approx(1), 2, {name(8), name(9)})
    assert "2 images in 2 groups, the test split where Site is North." in text
    assert project.table("splits").split.tolist() == SPLITS

    narrow = rows.dataset_sha256["sharp"]
    rows, _ = run(project, where={})
    assert rows["map"]["sharp"] < 0.7 and rows.dataset_sha256["sharp"] != narrow
    assert timed(project) == set(map(name, range(8, 12)))
    run(project, where={"site": ["NORTH"]})
    assert not project.ran.keys() & {"predict", "time"}


def test_scored_images_in_the_calibration_folder_are_counted(project):
    (project.folder / "calibrate").mkdir()
    for clip in (0, 4, 5):
        shutil.copy(project.folder / "squares" / "images" / name(clip), project.folder / "calibrate" / f"{clip}.png")
    assert "`calibration`" not in run(project, calibration="calibrate")[1]
    assert "The `calibration` folder holds 2 of the scored images" in run(project, score_split="val")[1]


def test_a_leak_from_an_image_that_where_leaves_out_is_still_found(project):
    project.config["models"]["sharp"]["trained_on"] = "squares/table.csv"
    _, text = run(project, group_by="clip", where={"site": "south"})
    assert "fail leak check: 2 of 2 scored images share a group" in text  # with clips 2 and 3, of the north and east


def read(project, reader=read_dataset, **settings):
    table = project.folder / "squares" / "table.csv"
    return reader(project.folder / "squares" / "labels.json", metadata=table, split_file=table, **settings)


def test_every_column_must_match_and_what_is_missing_is_said(project):
    data = read(project, where={"site": ["north", "south"], "night": ["1"]})
    assert (data.scored().files, data.where(data.sets_thresholds).files) == ([name(9), name(11)], [name(5)])
    assert read(project, score_split="val", where={"site": ["south", "east"]}).info.notes[1:] == [
        "No scored image has the site east, which `where` asks for.",
        f"Images with no site in the metadata are not scored: {name(7)}.",
    ]
    notes = read(project, where={"site": ["north"], "night": ["1"]}).info.notes
    assert notes == ["`where` keeps no image of val, so no threshold is chosen."]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"site": ["north", "west"]}, "`site: west`, which no image has. They have North, east, south."),
        ({"sight": ["north"]}, "no metadata column `sight`. Did you mean `night`"),
        ({"site": ["east"]}, "keeps no image of the test split, in which `site` is North, south."),
    ],
)
def test_a_value_that_matches_nothing_lists_what_there_is(project, where, message):
    with pytest.raises(UserError, match=message):
        read(project, lambda *path, **rest: prepared_folder(project.folder, *path, **rest), where=where)


def test_a_split_that_is_not_there_lists_those_that_are(project):
    table = project.folder / "squares" / "table.csv"
    table.write_text(table.read_text().replace(",val,", ",train,"))
    with pytest.raises(UserError, match=r"`val`, but the dataset has no image in that split\. It has train, test\."):
        read(project, score_split="val")


def dataset_config(folder, keys):
    (folder / "bench.yaml").write_text(f"datasets: {{d: {{path: x, {keys}}}}}")
    return load_config([folder / "bench.yaml"]).datasets["d"]


def test_values_are_taken_as_they_are_written(tmp_path):
    keys = "score_split: val, where: {country: NO, camera: [010, 1.10], at: 12:30, day: 2024-01-31, city: 'A, B'}"
    dataset = dataset_config(tmp_path, keys + ", ignore_classes: off")
    assert (dataset.split, dataset.ignore_classes) == ("given", ["off"])
    assert list(dataset.where.values()) == [["NO"], ["010", "1.10"], ["12:30"], ["2024-01-31"], ["A, B"]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("score_split: dev", "Known: train, val, test"),
        ("score_split: val, split: {train: 0.8, test: 0.2}", "gives shares to train, test"),
        ("score_split: all, split: given", "To score every image"),
        ("score_split: train, leakage: true", "held-out images"),
        ("where: {site: []}", "where: give metadata columns"),
        ("where: north", "where: give metadata columns"),
    ],
)
def test_a_config_that_can_score_nothing_is_refused(tmp_path, keys, message):
    with pytest.raises(UserError, match=message):
        dataset_config(tmp_path, keys)
