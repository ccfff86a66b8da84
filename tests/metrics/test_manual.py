"""The manual names every metric and every field."""

import re

import pytest

from popassess.core.assessment import Assessment
from popassess.core.point import Metric, Point, RegionResult
from popassess.metrics.models import additive, io_and_devices, multiplicative, standard
from popassess.metrics.models.formula import Formula
from tests.helpers.paths import ROOT


def quoted(page):
    return set(re.findall(r'[`"](\w+)[`"]', (ROOT / "docs" / page).read_text()))


def test_every_metric_has_its_formula():
    defined = (
        each
        for module in (standard, multiplicative, additive, io_and_devices)
        for each in vars(module).values()
    )

    assert {each.key for each in defined if isinstance(each, Formula)} <= quoted("metrics.md")


@pytest.mark.parametrize("record", [Assessment, Point, Metric, RegionResult])
def test_every_field_is_described(record):
    names = {field.alias or name for name, field in record.model_fields.items()}

    assert names <= quoted("assessment-json.md")
