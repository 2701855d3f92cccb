"""The default training settings, chosen on validation images."""

ALPHA = 0.3
TEMPERATURE = 16.0
NARROW_TEMPERATURE = 4.0
EPOCHS = 20
LEARNING_RATE = 8e-3
TEACHER_RATE = 2e-3
WARM_UP = 0.05  # the share of the steps over which the rate rises, before its cosine decay
LEAK_PENALTY = 100.0
TRUSTED_TRACE = 0.99  # below this mean trace, an accuracy describes the truncation as much as the circuit


def batch_size(samples: int) -> int:
    """64, or less for a small data set, which needs more steps.

    >>> batch_size(600), batch_size(10_000)
    (8, 64)
    """
    return next((size for size in (64, 32, 16) if samples >= 64 * size), 8)


def temperature(width: int, classes: int) -> float:
    """For a model whose last layer makes its logits from `width` numbers.

    A high temperature asks for all of the teacher's logits. A narrow model cannot give them, and in trying
    it merges classes.

    >>> temperature(10, classes=10), temperature(2, classes=10)
    (16.0, 4.0)
    """
    return TEMPERATURE if width >= 0.4 * classes else NARROW_TEMPERATURE


def lean_temperature(weights: int, classes: int) -> float:
    """A lean student is short of trained weights, and the fewer it has, the less it can follow.

    >>> [lean_temperature(weights, classes=10) for weights in (300, 1000, 3000)]
    [2.0, 4.0, 8.0]
    """
    return min(max(weights / (25 * classes), 2.0), 8.0)


def weight_decay(steps: int) -> float:
    """For Adam. A long run gets less, so that it shrinks the weights no further in all than a short one.

    >>> weight_decay(1_500), weight_decay(20_000)
    (0.3, 0.05)
    """
    return min(0.3, 1000 / steps)


def components_for(samples: int, classes: int) -> int:
    """How many principal components a lean student reads, if its circuit has as many inputs."""
    return max(24 if samples < 20_000 else 36, classes)


def circuit_for(classes: int) -> dict[str, float]:
    """What the default photonic student changes to suit the number of classes.

    Two modes have few patterns of few photons, so past ten classes they leak and fall behind. Four modes
    have 70 patterns of up to four photons, and five have 126. Each is less likely, so it needs more gain, and
    then the head must start small: large random logits cost the first epochs, and now and then the whole run.
    """
    size = {"modes": 4, "patterns": 70} if classes <= 50 else {"modes": 5, "patterns": 126}
    return size | {"leak_penalty": 20, "gain": 2000, "head_scale": 0.1} if classes > 10 else {}
