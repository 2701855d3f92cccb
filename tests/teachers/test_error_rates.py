"""How often the checks refuse a good teacher, and how often they catch a spoilt one."""

import numpy as np
import pytest
from scipy import special, stats

from qkdlib import Dataset
from qkdlib.teachers import prepare_teacher
from qkdlib.teachers.evidence import GOOD, RATE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

LAYOUTS = "random", "by class", "by sureness", "by loss", "roughly by loss", "easy, then hard"


def simulated(rng, samples, classes, auc, common=None, layout="random"):
    """Logits and labels. A share `common` of the samples are of class 0, and the teacher knows it."""
    shares = np.r_[common, np.full(classes - 1, (1 - common) / (classes - 1))] if common else None
    y = rng.permutation(np.r_[np.arange(classes), rng.choice(classes, samples - classes, p=shares)])
    easy = (np.arange(samples) < rng.uniform(0.3, 0.9) * samples) & (layout == "easy, then hard")
    lead = stats.norm.ppf(np.where(easy, 0.999, auc))[:, None] * (1 if classes == 2 else 2**0.5)
    z = lead * (lead * np.eye(classes)[y] + rng.normal(size=(samples, classes))) + np.log(
        np.bincount(y) / samples
    )
    log_p = special.log_softmax(z, 1)
    loss = stats.rankdata(-log_p[np.arange(samples), y]) / samples
    keys = {"by class": y, "by sureness": -log_p.max(1), "by loss": loss}
    keys["roughly by loss"] = loss + 0.15 * rng.normal(size=samples)
    rows = np.argsort(keys.get(layout, np.arange(samples)))
    return z[rows], y[rows]


def is_refused(z, y):
    try:
        prepare_teacher(z, Dataset(y, y, y, y, y, y, tuple(map(str, range(z.shape[1])))))
    except ValueError:
        return True
    return False


def false_alarms(rng, trials, auc, layout):
    refused = 0
    for _ in range(trials):
        classes = rng.choice([2, 2, 3, 10, 26, 100])
        samples = max(classes, rng.choice([4, 10, 30, 100, 300, 1000]))
        refused += is_refused(*simulated(rng, samples, classes, auc, rng.choice([None, 0.95]), layout))
    return refused


@pytest.mark.slow
def test_good_teachers_are_refused_no_more_often_than_stated():
    rng = np.random.default_rng(0)
    refused = [false_alarms(rng, 100, auc, layout) for auc in (GOOD, 0.95, 0.995) for layout in LAYOUTS]
    assert sum(refused) <= RATE * 100 * len(refused)


@pytest.mark.parametrize("samples", [2, 3, 10, 1000])
@pytest.mark.parametrize("size", [1e-20, 1e-3, 1, 1e20])
def test_a_teacher_that_gets_every_sample_right_is_never_refused(samples, size):
    y = np.arange(samples) % 2
    assert not is_refused(size * (np.eye(2)[y] - 0.5), y)


def test_a_few_rare_samples_that_a_tree_gets_wrong_are_no_shuffled_stretch():
    y = (np.arange(3000) % 100 == 0).astype(int)
    said = np.where((np.arange(3000) > 1000) & (np.arange(3000) < 1400), 0, y)
    assert not is_refused(np.eye(2)[said], y)


def slipped(row, by):
    return lambda z: np.r_[z[:row], np.roll(z[row:], -by, axis=0)]


SPOILT = {
    "slip from the start": slipped(0, 1),
    "slip after row 200": slipped(200, 1),
    "slip backwards": slipped(200, -1),
    "slip by a batch": slipped(200, 32),
    "slip by 150": slipped(200, 150),
    "slip near the end": slipped(550, 1),
    "shuffled block": lambda z: np.r_[z[:200], np.random.default_rng(0).permutation(z[200:300]), z[300:]],
    "reversed block": lambda z: np.r_[z[:200], z[200:300][::-1], z[300:]],
    "two classes swapped": lambda z: z[:, [1, 0, *range(2, z.shape[1])]],
    "classes rolled": lambda z: np.roll(z, 1, axis=1),
}


@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("fault", SPOILT)
def test_spoilt_teachers_are_caught(classes, fault):
    rng = np.random.default_rng(0)
    teachers = (simulated(rng, 600, classes, 0.995) for _ in range(20))
    assert sum(is_refused(SPOILT[fault](z), y) for z, y in teachers) >= 18


@pytest.mark.parametrize(("samples", "common"), [(60, None), (100, None), (600, 0.95)])
def test_shuffled_rows_of_two_classes_are_caught(samples, common):
    rng = np.random.default_rng(0)
    teachers = (simulated(rng, samples, 2, 0.995, common) for _ in range(100))
    assert sum(is_refused(rng.permutation(z), y) for z, y in teachers) >= 97
