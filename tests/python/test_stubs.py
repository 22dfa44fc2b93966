"""The type stubs describe the extension as it is."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenon


def test_stubs_match_the_extension(tmp_path):
    pytest.importorskip("mypy")
    # Python 3.11 has the buffer protocol, but no name for it.
    (tmp_path / "allowed").write_text(r".*\.__buffer__")
    command = ["mypy.stubtest", "tenon", "--allowlist", "allowed", "--ignore-unused-allowlist"]
    environment = os.environ | dict.fromkeys(["PYTHONPATH", "MYPYPATH"], str(tmp_path))
    (tmp_path / "tenon").symlink_to(Path(tenon.__file__).absolute().parent)
    finished = subprocess.run(
        [sys.executable, "-m", *command], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
