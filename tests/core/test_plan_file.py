import json
import os
from dataclasses import replace

import numpy as np
import pytest

from builders import FIELD_YAML, loop_plan
from skyveil.errors import InputError
from skyveil.plan_file import load_plan, plan_to_json, save_plan

PLAN = loop_plan()


def test_a_plan_comes_back_unchanged(tmp_path):
    save_plan(PLAN, tmp_path / "new/plan.json")
    loaded = load_plan(tmp_path / "new/plan.json")
    assert loaded.scenario == PLAN.scenario
    for field in ("position_m", "role", "user", "jam_power_w", "user_power_w"):
        assert np.array_equal(getattr(loaded, field), getattr(PLAN, field))


def test_the_file_has_the_documented_layout():
    document = json.loads(plan_to_json(PLAN))
    assert document["format_version"] == 1
    assert {key: values[0] for key, values in document["uavs"]["uav2"].items()} == {
        "position_m": [-10, -100, 10],
        "role": "jam",
        "user": "gu1",
        "jam_power_w": 0.001,
    }
    assert document["users"]["gu1"] == {"power_w": [0.03] * 20 + [0] * 20}


def test_a_broken_plan_is_not_written_and_the_old_one_stays(tmp_path):
    path = tmp_path / "plan.json"
    save_plan(PLAN, path)
    with pytest.raises(InputError, match="gu1: peak power"):
        save_plan(replace(PLAN, user_power_w=PLAN.user_power_w * 10), path)
    assert [*tmp_path.iterdir()] == [path]
    assert load_plan(path).secrecy_rate == PLAN.secrecy_rate


def test_a_plan_replaces_an_older_plan(tmp_path):
    save_plan(PLAN, tmp_path / "plan.json")
    save_plan(loop_plan(4), tmp_path / "plan.json")
    assert len(load_plan(tmp_path / "plan.json").scenario.uavs) == 4


@pytest.mark.parametrize("text", [FIELD_YAML, '{"format_version": 1, "mine": 2}', "7"])
def test_another_file_is_not_replaced(tmp_path, text):
    (tmp_path / "mine").write_text(text)
    with pytest.raises(InputError, match="is not a plan"):
        save_plan(PLAN, tmp_path / "mine")
    assert (tmp_path / "mine").read_text() == text


def test_pipes_folders_and_runs_are_not_replaced_and_links_are_followed(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("plan.json")
    save_plan(PLAN, tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    (tmp_path / "recording.mcap").touch()
    for name, told in [("pipe", "not a plan"), (".", "not a plan"), ("plan.json", "to a run")]:
        with pytest.raises(InputError, match=told):
            save_plan(PLAN, tmp_path / name)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"format_version":1', '"format_version":2', "needs a newer Skyveil"),
        ('"power_w":[0.03,', '"power_w":[', r"users.gu1.power_w: has 39 entries; give 40"),
        ('"power_w":[0.03,', '"power_w":[NaN,', r"users.gu1.power_w\[0\]: found nan"),
        ('"power_w":[0.03,', '"power_w":[3,', "gu1: peak power is 3 W"),
        ('"user":["gu1"', '"user":["gu9"', r"uavs.uav1.user\[0\]: gu9 is not a user"),
        ('"uav2":{', '"uav1":{', "the key uav1 is given twice"),
        ('"uav2":{', '"uav9":{', "uavs: must name exactly the scenario's: uav1, uav2"),
        ('"method"', "method", "not valid JSON"),
    ],
)
def test_an_edited_plan_is_checked_on_its_way_in(tmp_path, old, new, told):
    (tmp_path / "plan.json").write_text(plan_to_json(PLAN).decode().replace(old, new, 1))
    with pytest.raises(InputError, match=told):
        load_plan(tmp_path / "plan.json")
