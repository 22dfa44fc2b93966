"""Language models against llama.cpp. It takes minutes to build, so only `make test-llama-cpp` runs these."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import llama_cpp
import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer

import tenon
from test_language import BUILD, FAMILIES, IDS, logits_of, smollm2_folder, tiny

TEXT = Path("/usr/share/games/fortunes/literature").read_text()[:4000]
TOKENS = 512


def convert(folder, path, *options):
    subprocess.run([BUILD / "cli/tenon", "convert", folder, path, *options], check=True)
    return path


def llama_logits(path, ids, **options):
    # Its threads spin while they wait, so on a busy machine one is quicker.
    options |= {"n_threads": 1, "n_threads_batch": 1}
    model = llama_cpp.Llama(str(path), n_ctx=TOKENS, logits_all=True, verbose=False, **options)
    model.eval(list(ids))
    return model.scores[: len(ids)].copy()


def tenon_logits(path, ids):
    return np.asarray(tenon.Model(path).run(np.array([ids]))["logits"])[0]


def log_softmax(logits):
    shifted = logits.astype(np.float64) - logits.max()
    return shifted - np.log(np.exp(shifted).sum())


def mean_kl(exact, found):
    rows = zip(map(log_softmax, exact), map(log_softmax, found), strict=True)
    return np.mean([np.exp(p) @ (p - q) for p, q in rows])


@pytest.fixture(scope="module")
def smollm2():
    """The folder, some ids, and their logits in f32."""
    folder = smollm2_folder()
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(TEXT).ids[:TOKENS]
    model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return folder, ids, logits_of(model, [ids])[0]


@pytest.fixture(scope="module")
def converted(smollm2, tmp_path_factory):
    return convert(smollm2[0], tmp_path_factory.mktemp("smollm2") / "smollm2-bf16.gguf")


@pytest.mark.parametrize("kind", ["F16", "Q8_0", "Q4_0", "Q4_K_M"])
def test_a_file_that_llama_cpp_made_strays_no_further_from_f32_in_tenon(kind, smollm2, converted):
    _, ids, exact = smollm2
    path = converted.with_name(f"smollm2-{kind.lower()}.gguf")
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    assert llama_cpp.llama_model_quantize(bytes(converted), bytes(path), ctypes.byref(options)) == 0
    decoder = tenon.Decoder(tenon.Model(path))
    theirs = mean_kl(exact, llama_logits(path, ids))
    at_once = mean_kl(exact, tenon_logits(path, ids))
    one_by_one = mean_kl(exact, np.array([decoder.feed(i) for i in ids]))
    print(
        f"figure: {kind}: llama.cpp {theirs:.3g}, Tenon {at_once:.3g} at once and {one_by_one:.3g} one by one"
    )
    assert max(at_once, one_by_one) <= 1.1 * theirs + 1e-4


@pytest.mark.parametrize("encoding", ["q8_0", "q4_0"])
def test_llama_cpp_runs_a_file_that_tenon_quantised_as_well_as_tenon_does(encoding, smollm2, tmp_path):
    folder, ids, exact = smollm2
    path = convert(folder, tmp_path / "model.gguf", "--quantize", encoding)
    ours, theirs = mean_kl(exact, tenon_logits(path, ids)), mean_kl(exact, llama_logits(path, ids))
    print(f"figure: --quantize {encoding}: llama.cpp {theirs:.3g}, Tenon {ours:.3g}")
    assert theirs == pytest.approx(ours, rel=0.25)


def test_llama_cpp_finds_the_tokenizer_in_what_tenon_wrote(smollm2, converted):
    model = llama_cpp.Llama(str(converted), vocab_only=True, verbose=False)
    assert model.tokenize(TEXT.encode())[:TOKENS] == smollm2[1]
    assert model.token_eos() == 2
    assert "<|im_start|>" in model.metadata["tokenizer.chat_template"]


@pytest.mark.parametrize("family", FAMILIES)
def test_llama_cpp_gives_the_logits_of_transformers_for_what_tenon_wrote(family, tmp_path):
    model = tiny(family, vocab_size=49152)
    model.save_pretrained(tmp_path)
    shutil.copy(smollm2_folder() / "tokenizer.json", tmp_path)
    # llama.cpp gives a Llama no sliding window, so it agrees only within one.
    ids = IDS[0, : getattr(model.config, "sliding_window", None)].tolist()
    cache = {"type_k": llama_cpp.GGML_TYPE_F32, "type_v": llama_cpp.GGML_TYPE_F32}
    found = llama_logits(convert(tmp_path, tmp_path / "model.gguf"), ids, **cache)
    np.testing.assert_allclose(found, logits_of(model, [ids])[0], rtol=0, atol=1e-3)
