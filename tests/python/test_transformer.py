"""Attention and examples/transformer.c, against PyTorch and transformers."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon

torch = pytest.importorskip("torch")
BUILD = Path(os.environ.get("TENON_BUILD", Path(__file__).parents[2] / "build/release"))


@pytest.mark.parametrize(
    "options", [{}, {"causal": True}, {"scale": 0}, {"mask": np.tri(70, k=3, dtype=bool)}]
)
def test_attention_and_its_gradients_are_those_of_pytorch(options):
    random = np.random.default_rng(0)
    q, dy, k, v = (random.standard_normal((2, heads, 70, 24), np.float32) for heads in (6, 6, 2, 2))
    ours = tenon.variables([q, k, v])
    theirs = [torch.tensor(x, requires_grad=True) for x in (q, k, v)]
    out = tenon.attention(*ours, **options)
    expected = torch.nn.functional.scaled_dot_product_attention(
        *theirs,
        attn_mask=torch.tensor(options["mask"]) if "mask" in options else None,
        is_causal="causal" in options,
        scale=options.get("scale"),
        enable_gqa=True,
    )
    np.testing.assert_allclose(tenon.detach(out), expected.detach(), atol=1e-5)
    gradients = torch.autograd.grad(expected, theirs, torch.tensor(dy))
    for found, wanted in zip(tenon.grad(out, ours, gradient=dy), gradients, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


def check_greedy_tokens(folder, prompt, count):
    model = pytest.importorskip("transformers").LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.generation_config.eos_token_id = None
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)[0, len(prompt) :]
    for form in ("bf16", "f32"):
        command = [BUILD / "examples/transformer", Path(folder) / "model.safetensors", form, count, *prompt]
        printed = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
        assert list(map(int, printed.split())) == expected.tolist()


def test_the_example_gives_the_tokens_of_a_tiny_model(tmp_path):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 96, "vocab_size": 300, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "rope_theta": 1e5}
    config = transformers.LlamaConfig(
        **sizes, **heads, rms_norm_eps=1e-5, tie_word_embeddings=True, initializer_range=0.2
    )
    transformers.LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(tmp_path)
    check_greedy_tokens(tmp_path, list(range(5, 45, 3)), 20)


@pytest.mark.parametrize("arguments", ["bf16 4", "bf16 4 words", "bf16 4x 1", "bf16 0 1", "q3 4 1"])
def test_the_example_refuses_arguments_that_make_no_sense(arguments):
    command = [BUILD / "examples/transformer", "model.safetensors", *arguments.split()]
    done = subprocess.run(command, capture_output=True, check=False, text=True)
    assert (done.returncode, done.stderr[:6]) == (2, "usage:")


@pytest.mark.skipif(not os.environ.get("CI"), reason="it downloads a model of 270 MB; set CI to run it")
def test_the_example_gives_the_tokens_of_smollm2():
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    folder = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"]
    )
    prompt = (
        Tokenizer.from_file(f"{folder}/tokenizer.json").encode("A mortise and tenon joint is made by").ids
    )
    check_greedy_tokens(folder, prompt, 64)
