"""A user's program: continues a prompt, and embeds three texts with an ONNX model."""

import sys

import tenon

language_model, encoder = sys.argv[1:]

tokenizer, decoder = tenon.Tokenizer(language_model), tenon.Decoder(tenon.Model(language_model))
token = decoder.feed(tokenizer.encode("The capital of France is")).argmax()
assert tokenizer.decode([int(token)]) == " Paris"

inputs = tenon.Tokenizer(f"{encoder}/tokenizer.json").encode_batch(["a cat", "a tax return", "a kitten"])
model = tenon.Model(f"{encoder}/onnx/model.onnx")
states = model.run(inputs)["last_hidden_state"]
unit = tenon.normalize((states * inputs["attention_mask"][:, :, None]).sum(1))
_, far, near = (unit @ unit[0]).tolist()
assert model.runtime == "tenon"
assert far < 0.4 < 0.7 < near

tenon.save("inputs.npz", inputs)
tenon.save("states.npy", states)
