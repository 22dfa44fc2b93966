"""Outside CI the large peers are not installed, so a test may reach them only through pytest.importorskip."""

import ast
import sys
from pathlib import Path

import pytest

TESTS = sorted(Path(__file__).parent.glob("test_*.py"))
INSTALLED = {"hypothesis", "numpy", "onnx", "onnxruntime", "pytest", "safetensors", "scipy", "tenon"}
LOCAL = {path.stem for path in Path(__file__).parent.glob("*.py")}


@pytest.mark.parametrize("path", TESTS, ids=lambda path: path.name)
def test_imports_need_only_the_small_requirements(path):
    modules = set()
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add(node.module.partition(".")[0])
    assert modules - INSTALLED - LOCAL - sys.stdlib_module_names == set()
