import pytest

from builders import FIELD_YAML, scenario
from skyveil.errors import InputError
from skyveil.scenario import load_scenario


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "site.yaml"
    path.write_bytes(text.encode(encoding))
    return load_scenario(path)


def edited(old, new):
    assert old in FIELD_YAML
    return FIELD_YAML.replace(old, new, 1)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("max_speed_mps", "max_sped_mps", "line 11: flight.max_sped_mps: unknown key"),
        ("max_speed_mps", "Max_Speed", "did you mean max_speed_mps?"),
        ("slots: 90", "colour: red\nslots: 90", "line 6: colour: unknown key; the keys here are"),
        ("  noise_dbm: -110\n", "", "radio.noise_dbm: is missing; add it"),
        ("noise_dbm: -110", "noise_dbm:", "line 19: radio.noise_dbm: has no value"),
        ("max_accel_mps2: 2", "max_accel_mps2:", "flight.max_accel_mps2: has no value"),
        ("altitude_m: 30", "altitude_m: .nan", "flight.altitude_m: found '.nan'; give a finite"),
        ("altitude_m: 30", "altitude_m: NaN", "flight.altitude_m: found 'NaN'; give a finite"),
        ("[79, -83]", "[79, inf]", "users[0].position_m[1]: found 'inf'; give a finite"),
        ("altitude_m: 30", "altitude_m: 30 m", "no unit"),
        ("altitude_m: 30", "altitude_m: yes", "flight.altitude_m: found 'yes'"),
        ("altitude_m: 30", "altitude_m: -30", "it should be greater than 0"),
        ("altitude_m: 30", "altitude_m: 30\n  max_altitude_m: 20", "max_altitude_m: is below"),
        ("[79, -83]", "[79,5, -83]", "users[0].position_m: has 3 values; give two"),
        ("name: uav2", "name: uav1", "line 26: uavs[1].name: uav1 is already the name of uavs[0]"),
        ("name: eu1", "name: gu1", "eavesdroppers[0].name: gu1 is already the name of users[0]"),
        ("slots: 90", "slots: 90\nslots: 9", "line 7: not valid YAML: the key slots is given"),
        ("slots: 90", "slots: 90.5", "slots: found '90.5'; give a whole number"),
        ("slots: 90", "slots: 1000000000", "less than or equal to 10000"),
        ("strict", "loose", "pairing: found 'loose'; it should be 'adaptive' or 'strict'"),
        ("[220, -220], [220, 220]", "[220, 220], [220, -220]", "fence_m: crosses itself"),
        ("name: field", "name:\N{NO-BREAK SPACE}field", "no-break spaces"),
        ("slots: 90", "slots: !!bool x", "line 6: not valid YAML"),
        ("  lat_deg", "\tlat_deg", "line 3: not valid YAML"),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_line_with_file_key_and_mend(tmp_path, old, new, told):
    with pytest.raises(InputError) as raised:
        load(tmp_path, edited(old, new))
    (line,) = str(raised.value).splitlines()
    assert line.startswith(str(tmp_path / "site.yaml"))
    assert told in line


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FIELD_YAML.replace("\n", "\r\n"), "utf-8-sig"),
        (FIELD_YAML, "utf-16"),
        (edited("1000000", "1e6"), "utf-8"),
        (edited("slots: 90", "slots: 090  # a minute and a half\n"), "utf-8"),
        (edited("strict", "Strict"), "utf-8"),
        (edited("name: uav1,", "name: ' uav1 ',"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding) == scenario()


@pytest.mark.parametrize("name", ["no", "007", "1e3", "2027-01-02", "Zoë", "pilot 👩\u200d💻"])
def test_a_name_stays_the_text_that_was_typed(tmp_path, name):
    assert load(tmp_path, edited("name: gu1", f"name: {name}")).users[0].name == name


def test_merge_keys_share_values(tmp_path):
    text = edited("{name: gu1", "&first {name: gu1").replace(
        "{name: gu2, position_m: [-56, 91], demand_mbit: 100}",
        "{<<: *first, name: gu2, position_m: [-56, 91]}",
    )
    assert load(tmp_path, text) == scenario()


@pytest.mark.parametrize(
    ("text", "encoding", "told"),
    [
        ("", "utf-8", "the file: found nothing"),
        (edited("gu1", "Zoë"), "cp1252", "save it as UTF-8"),
        ("#" * 1_000_001, "utf-8", "larger than the limit of 1 MB"),
        ("[" * 1_000, "utf-8", "not valid YAML"),
    ],
    ids=["empty", "cp1252", "huge", "deep"],
)
def test_a_file_that_is_no_scenario_is_refused(tmp_path, text, encoding, told):
    with pytest.raises(InputError, match=told):
        load(tmp_path, text, encoding)
