#!/usr/bin/env bash
# usage: release.sh WHEEL DEBIAN_PACKAGE HF
# Installs Tenon from the wheel, the package and a git URL. Each runs the demo, a language model and an ONNX model.
# HF is Hugging Face's command, which downloads the models.
source "$(dirname "$0")/common.sh"
make_consumer
smol=$("$3" download --quiet HuggingFaceTB/SmolLM2-135M-Instruct --include '*.json' --include '*.safetensors')
minilm=$("$3" download --quiet Xenova/all-MiniLM-L6-v2 --include tokenizer.json --include onnx/model.onnx)

# usage: try_in ENVIRONMENT REQUIREMENT
try_in() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check "$2"
    labels_the_digits "$1/bin/python" -I consumer/label_propagation.py
    "$1/bin/python" -I consumer/models.py "$smol" "$minilm"
    echo "$2 works"
}

try_in from-wheel "$1"
# The wheel brings its own copy of each library that a Linux system may lack, and they work.
ldd from-wheel/lib/python*/site-packages/tenon/_core.abi3.so >libraries
if grep '=>' libraries | grep -vE "/from-wheel/|^\s*lib(c|m|z|dl|pthread|gcc_s)\.so"; then
    fail "the wheel needs the libraries above from the system"
fi
if grep -E 'lib(crypto|ssl)' libraries; then fail "the wheel holds OpenSSL"; fi
licences=$(echo from-wheel/lib/python*/site-packages/tenon_tensor-*.dist-info/licenses/bundled)
for library in libzip.a from-wheel/lib/python*/site-packages/tenon_tensor.libs/*; do
    licence=$(awk -v library="${library##*/}" '$1 == library { print $2 }' "$licences/INDEX")
    grep -qi copyright "$licences/$licence" || fail "the wheel has no licence for $library"
done
from-wheel/bin/python -I - <<'PYTHON'
import tenon
for name in "x.npz", "x.safetensors", "x.csv.gz":
    tenon.save(name, tenon.eye(2))
    print(name, tenon.load_signature(name))
assert tenon.linalg.svdvals([[0.0, 2.0], [1.0, 0.0]]).tolist() == [2, 1]
PYTHON

dpkg-deb --extract "$2" from-package
(
    prefix=$work/from-package/usr
    cmake -S consumer -B by-cmake -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build by-cmake --target label_propagation
    labels_the_digits by-cmake/label_propagation
    PATH=$prefix/bin:$PATH
    [[ $(tenon generate "$smol" 'The capital of France is' --temperature 0 --max-tokens 4) == *Paris* ]] ||
        fail "the package's command does not generate"
    tenon run "$minilm/onnx/model.onnx" inputs.npz -o ours.npy
    tenon diff ours.npy states.npy
    echo "$2 works"
)

try_in from-git "git+$(publish_source)"
