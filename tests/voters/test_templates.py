from typing import get_args

import numpy as np
import pytest
from dtaidistance import dtw_ndim
from hypothesis import given
from hypothesis import strategies as st

from sayagain.methods import Template
from sayagain.voters import templates

WHITE = np.eye(1, dtype=np.float32)


def takes(*series):
    return [np.float32(values)[:, None] for values in series]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("one_take", [0, 90]),
        ("linear", [3, (45 + 93 + 6) / 3, 93]),
        ("dynamic", [3.75, 93.75, 93.75]),  # ((middle + first) / 2 + last) / 2
        ("modified", [3, 93, 93]),
    ],
)
def test_worked_templates(method, expected):
    (template,) = templates.build(method, takes([0, 90], [3, 93, 93], [6, 6, 6, 96]), WHITE)
    assert template.ravel() == pytest.approx(expected)


def test_clustering_gives_an_odd_take_its_own_template():
    found = templates.build("clustering", takes([0, 10], [0, 10], [50, 90], [0, 10]), WHITE)
    assert [template.ravel().tolist() for template in found] == [[0, 10], [50, 90]]


def test_takes_are_aligned_along_dtaidistances_path():
    reference, take = np.float32(np.random.default_rng(0).normal(size=(2, 15, 3)))
    first_match = dict(reversed(dtw_ndim.warping_path(reference, take)))
    (aligned,) = templates.warped([take], reference, np.eye(3, dtype=np.float32), penalty=0)
    assert np.array_equal(aligned, take[[first_match[step] for step in range(15)]])


@given(
    st.sampled_from(get_args(Template)),
    st.lists(st.integers(-99, 99), min_size=1, max_size=9),
    st.integers(1, 4),
)
def test_equal_takes_are_their_own_template(method, values, count):
    (template,) = templates.build(method, takes(*[values] * count), WHITE)
    assert template.ravel() == pytest.approx(values, abs=1e-3)


def test_residuals_are_from_the_other_takes():
    assert templates.residuals(np.array(takes([0], [3], [9]))).ravel().tolist() == [-6, -1.5, 7.5]
    assert not len(templates.residuals(np.array(takes([5, 6]))))
