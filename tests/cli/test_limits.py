import json

import pytest

from tests.cli.test_compare import output_of


@pytest.mark.parametrize("after", ["", "3,4,b\n"])
def test_a_line_past_the_limit_is_refused_not_dropped(after, capsys, tmp_path):
    (file := tmp_path / "a.csv").write_text(f"y,y_pred,note\n1,2,a\n1,2,{'x' * 9_000_000}\n{after}")
    assert "longer than the limit" in output_of(capsys, "replay", file)


def test_unused_columns_cost_no_memory(capsys, tmp_path):
    header = ",".join(f"c{n}" for n in range(20_000))
    (file := tmp_path / "a.csv").write_text(f"{header},y,y_pred\n{'0,' * 20_000}1,2\n")
    assert json.loads(output_of(capsys, "replay", file, "--json"))["judged"] == 1


def test_too_many_keys_are_refused_before_any_work(capsys, tmp_path):
    (file := tmp_path / "a.csv").write_text("y,y_pred,key\n1,2,a\n1,2,b\n1,2,c\n")
    (config := tmp_path / "a.toml").write_text("[calibration]\nmax_keys = 2")
    assert "3 keys, and the limit is 2" in output_of(capsys, "replay", file, "--config", config)


def test_a_key_past_the_limit_is_refused_with_its_line(capsys, tmp_path):
    (file := tmp_path / "a.csv").write_text(f"y,y_pred,key\n1,2,a\n1,2,{'k' * 1025}\n")
    assert "line 3: key has 1,025 characters" in output_of(capsys, "replay", file)
