"""Make `pytest --nbval` strict, and hold each notebook to Binder's memory in the same execution."""

import importlib.util
import re
import sys
import time
from pathlib import Path

import psutil
import pytest
from nbval.plugin import IPyNbFile

MEMORY_LIMIT = 1.8  # GB; Binder has 2
PERCEVAL = importlib.util.find_spec("perceval")  # `make test` installs it
COSTS = pytest.StashKey[list[str]]()

collect_ignore = ["benchmarks", "book/_extensions", "book/experiments", "scripts"]  # importing runs them


def pytest_configure(config):
    config.option.nbval_current_env = True
    config.option.nbval_sanitize_with = Path(__file__).parent / "tests/book/sanitize.cfg"
    config.stash[COSTS] = []


class PeakMemory(pytest.Item):
    """Runs after a notebook's last cell, while its kernel is still alive."""

    def runtest(self):
        if sys.platform != "linux":
            pytest.skip("the peak is read from Linux's /proc")
        kernel = psutil.Process(self.parent.kernel.km.provisioner.pid)
        # Not getrusage: its peak starts from that of the process that launched the kernel.
        status = Path(f"/proc/{kernel.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 / 1e9
        wall, cpu = time.time() - kernel.create_time(), sum(kernel.cpu_times()[:4])
        self.config.stash[COSTS].append(
            f"{self.path.name:20} {wall:4.0f} s {cpu:4.0f} s of CPU {peak:5.2f} GB"
        )
        if peak > MEMORY_LIMIT:
            pytest.fail(f"{self.path.name} took {peak:.2f} GB; the limit is {MEMORY_LIMIT}.", pytrace=False)

    def reportinfo(self):
        return self.path, 0, f"{self.path.name}::{self.name}"


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if isinstance(collector, IPyNbFile):
        for item in report.result:
            if "optional" in item.cell.metadata.get("tags", []) and not PERCEVAL:
                item.add_marker(pytest.mark.skip(reason="needs Perceval"))
        report.result.append(PeakMemory.from_parent(collector, name="peak memory"))
    return report


def pytest_terminal_summary(terminalreporter, config):
    if config.stash[COSTS]:
        terminalreporter.section("notebooks")
        terminalreporter.line("\n".join(config.stash[COSTS]))
