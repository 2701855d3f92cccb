"""Stored results are fresh, and a change makes those that it affects stale."""

import json

import pandas as pd
import pytest

from qkdlib import defaults, results
from qkdlib._compiled import steps

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::qkdlib.distill.TruncationWarning")]


def test_no_stored_result_is_stale():
    assert [path.stem for path in results.FOLDER.glob("*.json") if results.is_stale(path.stem)] == []


def test_a_change_makes_stale_what_uses_it(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "FOLDER", tmp_path)
    kinds = {"few": {}, "many": {"classes": 26}, "sgd": {"optimizer": "sgd"}}
    for name, kind in kinds.items():
        results.save_results(name, pd.DataFrame({"a": [1]}), [{"student": "classical"} | kind])
    assert len(json.loads((tmp_path / "few.json").read_text())["students"]) == 1

    with monkeypatch.context() as patch:
        patch.setattr(defaults, "circuit_for", lambda classes: {})
        assert list(filter(results.is_stale, kinds)) == ["many"]
    update = steps.update
    monkeypatch.setattr(steps, "_by_design", type(steps._by_design)())
    monkeypatch.setattr(
        steps, "update", lambda s, g, rate, name: update(s, g, rate * (1 + (name == "adam")), name)
    )
    assert list(filter(results.is_stale, kinds)) == ["few", "many"]
