"""The example in Python gets the score of the one in C."""

import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/label_propagation.py"


def test_label_propagation_labels_the_digits():
    output = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, check=True).stdout
    assert output == "1603/1747 unlabelled samples right (91.76%)\n"
