"""The schema takes what Sondage takes, and catches a slip in a key."""

import json
import tomllib

import pytest
from behaviour import CASES
from jsonschema import Draft7Validator
from test_docs import ROOT, blocks

import sondage as sd
from sondage.spec.schema import schema
from sondage.spec.tables import text_of

REFERENCE = blocks("docs/campaign-toml.md", "toml")[0]


def problems(text):
    return [error.message for error in Draft7Validator(schema()).iter_errors(tomllib.loads(text))]


def test_the_command_prints_a_valid_schema(sondage):
    Draft7Validator.check_schema(printed := json.loads(sondage("schema").out))
    assert printed == schema()


def test_the_manuals_files_and_those_that_sondage_writes_are_valid():
    shown = [text for page in ROOT.glob("docs/*.md") for text in blocks(page, "toml")]
    cases = [sd.Campaign(c["variables"], c["goal"], **c["options"]) for c in CASES.values()]
    whole = [text for text in shown if "[variables]" in text and "[goal]" in text]
    assert REFERENCE in whole
    for text in whole + [text_of(campaign.spec) for campaign in cases]:
        assert not problems(text), text


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("seed = 0", "sead = 0"),
        ("step = 0.05", "steps = 0.05"),
        ("low = 0.3, ", ""),
        ("at_most", "atmost"),
        ("maximize", "maximise"),
        ("runs = 40", 'runs = "many"'),
        ("matern52", "matern53"),
        ("student-t", "student"),
    ],
)
def test_a_slip_is_caught_by_both(right, wrong, tmp_path):
    (tmp_path / "campaign.toml").write_text(text := REFERENCE.replace(right, wrong), "utf-8")
    assert problems(text)
    with pytest.raises(sd.SondageError):
        sd.Campaign.open(tmp_path)
