"""A few campaigns do what they did. After a deliberate change, run `python tests/behaviour.py`."""

import json

import pytest
from behaviour import LASTING, RECORD, behaviour


def leaves(value, place=""):
    if not isinstance(value, dict | list):
        return {place: value}
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        k: leaf for key, inner in entries for k, leaf in leaves(inner, f"{place}/{key}").items()
    }


@pytest.mark.parametrize("name", LASTING)
def test_a_campaign_does_what_is_on_record(name):
    recorded = json.loads(RECORD.read_text(encoding="utf-8"))[name]
    expected = {
        place: pytest.approx(leaf, rel=1e-4, nan_ok=True) if isinstance(leaf, float) else leaf
        for place, leaf in leaves(recorded).items()
    }
    assert leaves(behaviour(name)) == expected
