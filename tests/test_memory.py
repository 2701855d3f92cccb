"""Jobs are judged by the memory that this process may really have."""

import subprocess
import sys

import numpy as np
import pytest

import qkdlib as qkd
from qkdlib._support import memory


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used"),
    [
        ("0::/", ".", "memory.max", "anon"),
        ("0::/pod/kernel", "pod", "memory.max", "anon"),
        ("4:memory:/docker/id", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, line, folder, limit, used):
    (tmp_path / "pod/kernel").mkdir(parents=True)
    (tmp_path / "pod/kernel/memory.max").write_text("max\n")
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / limit).write_text("2000000000\n")
    (tmp_path / folder / "memory.stat").write_text(f"file 900000000\n{used} 700000000\n")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_containers", memory._containers.__wrapped__)
    assert memory.room() == 1.3e9
    qkd.QubitCircuit(14)
    with pytest.raises(ValueError, match="qubits=18.*room for 1.3 GB"):
        qkd.QubitCircuit(18)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v holds on Linux alone")
def test_the_largest_images_under_a_cap_get_one_line(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(10, 591, 591, 3), dtype="uint8")
    np.savez(tmp_path / "large.npz", x=pixels, y=np.arange(10) % 2)
    command = f'ulimit -d 4500000; "{sys.executable}" -m qkdlib distill --data large.npz --out run'
    result = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "Lower image_size" in result.stderr
