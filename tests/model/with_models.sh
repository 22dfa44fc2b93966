#!/usr/bin/env bash
# usage: with_models.sh PYTHON COMMAND...
# Runs the command in a folder of the test models, with the ONNX Runtime of that Python's wheel.
source "$(dirname "$0")/../project/common.sh"
python=$1
shift
"$python" -c 'import onnx' 2>/dev/null || exit 77
TENON_ONNXRUNTIME=$("$python" "$here/../model/make_models.py" .)
export TENON_ONNXRUNTIME ORT_DISABLE_TELEMETRY=1
"$@"
