import numpy as np
import pytest

from qkdlib import Dataset
from qkdlib._compiled.batches import Batches
from qkdlib.teachers import Teacher


def numbered(samples, dtype="float32"):
    """Each sample holds its own number. The table is in Fortran's order, as a DataFrame gives it."""
    x, y = np.asfortranarray(np.arange(samples, dtype=dtype)[:, None] * [1, 1]), np.arange(samples) % 3
    return Dataset(x, y, x, y, x, y, ("a", "b", "c"))


@pytest.mark.parametrize(("samples", "size"), [(5, 5), (1000, 3), (256, 2)])
def test_an_epoch_has_every_sample_with_its_own_label_logits_and_rate(samples, size):
    data, rates = numbered(samples, "float64"), np.arange(-(-samples // size), dtype="float32")
    batches = Batches(data, Teacher(np.float32(-data.x_train[:, [0, 0, 0]])), None, size, "float32")
    epoch = batches.epoch(rates, np.random.default_rng(0))
    x, targets, logits, seen = map(
        np.concatenate, zip(*([s.numpy()[:n] for s in stacks] for stacks, n in epoch))
    )
    assert sorted(x[..., 0].ravel()[:samples]) == list(range(samples))
    np.testing.assert_array_equal(targets.argmax(-1), x[..., 0] % 3)
    np.testing.assert_array_equal(logits[..., 2], -x[..., 0])
    np.testing.assert_array_equal(seen, rates)


def test_a_view_may_work_in_place_but_not_change_the_shape():
    def epoch(view):
        return next(Batches(data, None, view, 4, "float32").epoch(np.ones(1), np.random.default_rng(0)))[0]

    data = numbered(4)
    doubled = epoch(lambda x, targets, rng: (np.multiply(x, 2, out=x), targets))[0].numpy()
    assert sorted(doubled[0, :, 0]) == [0, 2, 4, 6] and data.x_train.max() == 3
    with pytest.raises(ValueError, match="augment must keep the shape"):
        epoch(lambda x, targets, rng: (x[:, :1], targets))
