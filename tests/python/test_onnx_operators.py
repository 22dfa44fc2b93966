"""Operators of Tenon's own runtime, with seeded mixes of attributes that the standard's cases leave out."""

import numpy as np
import pytest

import tenon

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
TRIALS = 40


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def floats(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def integers(self, dtype, *shape):
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def sizes(self, count, low, high):
        return self.rng.integers(low, high, count, endpoint=True).tolist()

    def one(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def window(self, rank, dilated=True):
        kernel = self.sizes(rank, 1, 3)
        window = {"kernel_shape": kernel, "strides": self.sizes(rank, 1, 3)}
        if self.one(True, False, False):
            window["strides"] = np.minimum(window["strides"], kernel).tolist()
            return {**window, "auto_pad": self.one("SAME_UPPER", "SAME_LOWER", "VALID")}
        pads = [self.one(*range(size)) for size in kernel * 2]
        return {**window, "pads": pads, "dilations": self.sizes(rank, 1, 1 + dilated)}


def node(operator, *inputs, outputs=1, opset=21, **attributes):
    """A model of one node, and its inputs. None leaves one out."""
    helper = onnx.helper
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    feed = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for k, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])
    model = onnx.shape_inference.infer_shapes(model)
    for value in model.graph.output:
        value.type.tensor_type.ClearField("shape")
        value.type.tensor_type.elem_type = value.type.tensor_type.elem_type or onnx.TensorProto.FLOAT
    return model.SerializeToString(), feed


@pytest.fixture
def ours(tmp_path):
    paths = (tmp_path / f"{i}.onnx" for i in range(1000))

    def run(model, feed):
        path = next(paths)
        path.write_bytes(model)
        return [np.asarray(y) for y in tenon.Model(path, runtime="tenon").run(feed).values()]

    return run


def theirs(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options).run(None, feed)


def convolution(d):
    rank, groups = d.one(1, 2, 3), d.one(1, 2)
    window = d.window(rank)
    x, w = d.floats(2, 2 * groups, *d.sizes(rank, 5, 7)), d.floats(3 * groups, 2, *window["kernel_shape"])
    return node("Conv", x, w, d.floats(3 * groups), group=groups, **window)


def transposed_convolution(d):
    rank, groups = d.one(1, 2, 3), d.one(1, 2)
    window = d.window(rank)
    if "pads" in window:
        window["output_padding"] = [d.one(*range(stride)) for stride in window["strides"]]
    x, w = d.floats(2, 2 * groups, *d.sizes(rank, 4, 5)), d.floats(2 * groups, 3, *window["kernel_shape"])
    return node("ConvTranspose", x, w, d.floats(3 * groups), group=groups, **window)


def deformed_convolution(d):
    groups, shifts = d.one(1, 2), d.one(1, 2)
    x, w, offsets = d.floats(2, 4, 5, 6), d.floats(6, 4 // groups, 2, 3), d.floats(2, 12 * shifts, 5, 2)
    inputs = x, w, offsets, d.floats(6), d.floats(2, 6 * shifts, 5, 2)
    return node("DeformConv", *inputs, group=groups, offset_group=shifts, pads=[1, 0, 0, 0], strides=[1, 2])


def pooling(d):
    rank = d.one(1, 2, 3)
    x, window = d.floats(2, 3, *d.sizes(rank, 5, 8)), d.window(rank)
    window["ceil_mode"] = d.one(0, 1) if "pads" in window else 0
    return d.one(
        node("MaxPool", x, **window),
        node("MaxPool", x.round(), outputs=2, storage_order=d.one(0, 1), **window),
        node("AveragePool", x, count_include_pad=d.one(0, 1), **window),
        node("LpPool", x, p=d.one(1, 2, 3), **window),
    )


def resizing(d):
    x = d.floats(2, 3, *d.sizes(2, 4, 7))
    scales = np.float32([1, 1, d.one(0.5, 0.75, 1.25, 2), d.one(0.5, 1.5, 4)])
    coordinates = d.one("half_pixel", "asymmetric", "pytorch_half_pixel")
    rounding = d.one("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    mode = d.one("nearest", "linear", "cubic")
    return d.one(
        node(
            "Resize",
            x,
            None,
            scales,
            mode=mode,
            coordinate_transformation_mode=coordinates,
            nearest_mode=rounding,
        ),
        node("Upsample", x, np.float32([1, 1, 2, 1.5]), mode=d.one("nearest", "linear"), opset=9),
        node("Resize", x, scales, mode=d.one("nearest", "linear"), opset=10),
    )


def sampling(d):
    rank = d.one(2, 3)
    x, grid = d.floats(2, 3, *d.sizes(rank, 2, 5)), 1.5 * d.floats(2, *d.sizes(rank, 1, 4), rank)
    mode = d.one("nearest", "linear", *["cubic"] * (rank == 2))
    outside = d.one("zeros", "border", "reflection")
    return node("GridSample", x, grid, mode=mode, padding_mode=outside, align_corners=d.one(0, 1), opset=20)


def regions(d):
    starts = 3 * d.floats(4, 2) + 3
    boxes = np.hstack([starts, starts + 5 * abs(d.floats(4, 2))])
    return node(
        "RoiAlign",
        d.floats(2, 3, 6, 7),
        boxes,
        [0, 1, 1, 0],
        output_height=2,
        output_width=3,
        mode=d.one("avg", "max"),
        sampling_ratio=d.one(0, 2),
        spatial_scale=d.one(1.0, 0.5),
        opset=d.one(11, 16),
    )


def recurrence(d):
    operator, gates, count = d.one(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction = d.one("forward", "reverse", "bidirectional")
    n = 1 + (direction == "bidirectional")
    optional = [d.floats(n, 8 * gates), np.int32(d.sizes(3, 1, 5)), d.floats(n, 3, 4)]
    attributes = d.one({}, {"clip": 0.7})
    if operator == "LSTM":
        optional += [d.floats(n, 3, 4), d.floats(n, 12)]
        attributes["input_forget"] = d.one(0, 1)
    if operator == "GRU":
        attributes["linear_before_reset"] = d.one(0, 1)
    if d.one(True, False):
        attributes["activations"] = ["HardSigmoid", "Softsign", "Tanh"][:count] * n
        attributes.update(activation_alpha=[0.3] * n, activation_beta=[0.4] * n)
    inputs = d.floats(5, 3, 2), d.floats(n, 4 * gates, 2), d.floats(n, 4 * gates, 4)
    inputs += tuple(d.one(x, x, None) for x in optional)
    return node(
        operator, *inputs, outputs=2 + (operator == "LSTM"), direction=direction, hidden_size=4, **attributes
    )


def overhanging_pooling(d):
    x, size = d.floats(1, 2, 2, 5), d.one(4, 5, 6)
    window = {
        "kernel_shape": [size, 2],
        "strides": [3, 2],
        "pads": [d.one(0, 1), 0, 0, 0],
        "ceil_mode": d.one(0, 1),
    }
    return d.one(
        node("MaxPool", x, outputs=d.one(1, 2), **window),
        node("AveragePool", x, count_include_pad=d.one(0, 1), opset=d.one(11, 21), **window),
        node("LpPool", x, **window),
    )


def region_pooling(d):
    boxes = np.hstack([np.float32([[0], [1], [1]]), 6 * d.floats(3, 4) + np.float32([2, 2, 12, 12])])
    return node(
        "MaxRoiPool", d.floats(2, 3, 9, 16), boxes, pooled_shape=[2, 7], spatial_scale=d.one(1.0, 0.5)
    )


def determinants(d):
    size = d.one(1, 2, 5)
    return node("Det", d.floats(*d.one((), (2, 3)), size, size).round())


def mel_filters(d):
    edges = np.float32([d.one(0, 20, 300), d.one(3800, 7600)])
    return node("MelWeightMatrix", d.one(8, 80), d.one(64, 400), 16000, *edges)


def slicing(d):
    ends = -(2**63), -9, -4, -1, 0, 2, 5, 9, 2**63 - 1
    x = d.floats(4, 5)
    return d.one(
        node("Slice", x, [d.one(*ends)], [d.one(*ends)], [d.one(0, -1)], [d.one(-3, -1, 1, 2)]),
        node("Pad", x, d.sizes(4, -1, 2), mode=d.one("constant", "edge")),
        node("Softmax", d.floats(2, 3, 4), axis=d.one(0, 1, -1), opset=11),
        node("Unique", d.rng.integers(0, 2, (9, 5)), outputs=4, axis=d.one(0, 1), sorted=d.one(0, 1)),
    )


def scattering(d):
    x, reduction = d.floats(4, 3), d.one("add", "mul", "max", "min")
    return d.one(
        node("ScatterElements", x, d.rng.integers(-4, 4, (11, 2)), d.floats(11, 2), reduction=reduction),
        node("ScatterND", x, d.rng.integers(-4, 4, (5, 3, 1)), d.floats(5, 3, 3), reduction=reduction),
    )


def integer_products(d):
    terms = d.one(3, 256, 700)
    a, b = d.integers(np.uint8, 2, 3, terms), d.integers(np.uint8, terms, 5)
    x, w = d.integers(np.uint8, 1, terms, 3, 3), d.integers(np.uint8, 2, terms, 2, 2)
    return d.one(
        node("MatMulInteger", a, b, d.integers(np.uint8), d.integers(np.uint8, 5)),
        node("MatMulInteger", a | 240, b | 240),
        node("ConvInteger", x, w, d.integers(np.uint8), d.integers(np.uint8), pads=[1, 0, 0, 1]),
    )


FAMILIES = [
    convolution,
    transposed_convolution,
    deformed_convolution,
    pooling,
    overhanging_pooling,
    region_pooling,
    determinants,
    mel_filters,
    resizing,
    sampling,
    regions,
    recurrence,
    slicing,
    scattering,
    integer_products,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_operators_agree_with_onnx_runtime(family, ours):
    for seed in range(TRIALS):
        model, feed = family(Draw(seed))
        described = onnx.printer.to_text(onnx.load_from_string(model).graph)
        for result, expected in zip(ours(model, feed), theirs(model, feed), strict=True):
            tolerance = 1e-4 if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(result, expected, tolerance, tolerance, err_msg=described, strict=True)


def test_edge_cases_agree_with_onnx_runtime(ours):
    d, nothing = Draw(0), np.int64([])
    for case in [
        node("Squeeze", d.floats(1, 2, 1), nothing),
        node("Split", d.floats(4), nothing, outputs=2, opset=13),
        node("Pow", [2, 1, -1, -1, -3, 3], [-1, -2, -3, -2, -1, 2]),
        node("ReduceSum", d.floats(), [0]),
        node("ReduceMean", d.floats(0, 3), [0]),
        node("ReduceMax", d.floats(2, 3), [1, -1]),
        node("Squeeze", d.floats(1, 3, 1), [0, 0]),
        node("Clip", np.float32(3), np.float32([0]), np.float32([1])),
        node("Clip", np.float32([3, np.inf, -np.inf]), np.float32(0)),
        node("Clip", np.float64([3, np.inf, -np.inf])),
    ]:
        np.testing.assert_array_equal(ours(*case)[0], theirs(*case)[0], strict=True)


def test_the_specification_decides_for_scalars(ours):
    assert [ours(*node("NonZero", np.float32(x)))[0].shape for x in (3, 0)] == [(0, 1), (0, 0)]
    assert ours(*node("Clip", np.float16([np.inf, -np.inf])))[0].tolist() == [65504, -65504]
    with pytest.raises(ValueError, match="'min' must be a scalar"):
        ours(*node("Clip", np.float32([1, 2]), np.float32([0, 3])))


def test_an_output_without_a_type_is_named(ours):
    model, feed = node("Relu", np.float32([1]))
    model = onnx.load_from_string(model)
    model.graph.output[0].ClearField("type")
    with pytest.raises(NotImplementedError, match="declares no type for the output 'y0'"):
        ours(model.SerializeToString(), feed)


@pytest.mark.parametrize("length", [1, 64, 67, 400, 2 * 2053, 67 * 71, 16384])
def test_fourier_transforms_of_any_length_agree_with_numpy(length, ours):
    x = Draw(0).rng.standard_normal((2, length, 2))
    z = x @ [1, 1j]
    for case, expected in [
        (node("DFT", x), np.fft.fft(z)),
        (node("DFT", x, length + 3, inverse=1), np.fft.ifft(z, length + 3)),
        (node("DFT", x[..., :1].copy(), onesided=1), np.fft.rfft(z.real)),
        (node("STFT", x, 1, None, length, onesided=0), np.fft.fft(z)[:, None]),
    ]:
        np.testing.assert_allclose(ours(*case)[0] @ [1, 1j], expected, 0, 1e-10, strict=True)


def with_constants(model, feed):
    """The same model, with all inputs but the first stored in it."""
    model = onnx.load_from_string(model)
    first, *others = feed
    model.graph.initializer.extend(onnx.numpy_helper.from_array(feed[name], name) for name in others)
    del model.graph.input[1:]
    return model.SerializeToString(), {first: feed[first]}


@pytest.mark.parametrize(("channels", "bits"), [(16, 0), (24, 240), (301, 240)])
def test_integer_sums_are_exact_with_stored_weights_and_without(channels, bits, ours):
    d, zero, scale = Draw(0), np.uint8(3), np.float32(0.01)
    x, w = d.integers(np.uint8, 1, channels, 14, 14) | bits, d.integers(np.uint8, 32, channels, 3, 3) | bits
    a, b = d.integers(np.uint8, 2, 3, 9 * channels) | bits, w.reshape(32, -1).T.copy()
    scales, result = np.linspace(0.01, 0.02, 32, dtype=np.float32), (np.float32(channels), zero)
    bias = d.integers(np.int16, 32).astype(np.int32)
    for case in [
        node("ConvInteger", x, w, zero, zero, pads=[1] * 4),
        node("ConvInteger", np.hstack([x, x]), w, group=2),
        node("ConvInteger", x[:, :, 0].copy(), w[:, :, 0].copy(), zero),
        node("QLinearConv", x, scale, zero, w, scales, np.full(32, zero), *result, bias),
        node("MatMulInteger", a, b, zero, d.integers(np.uint8, 32) & 15),
        node("QLinearMatMul", a, scale, zero, b, scale, zero, *result),
    ]:
        for form in case, with_constants(*case):
            np.testing.assert_array_equal(ours(*form)[0], theirs(*case)[0], strict=True)


def test_recurrent_layers_agree_with_onnx_runtime_with_stored_weights(ours):
    for seed in range(TRIALS):
        case = with_constants(*recurrence(Draw(seed)))
        for result, expected in zip(ours(*case), theirs(*case), strict=True):
            np.testing.assert_allclose(result, expected, 1e-4, 1e-4, strict=True)


def test_multinomial_draws_each_class_at_its_rate(ours):
    logits = np.float32([[0, np.log(3), -np.inf], [-np.inf, 50, 50]])
    (y,) = ours(*node("Multinomial", logits, sample_size=20_000, seed=1.0))
    assert y.dtype == np.int32
    rates = [np.bincount(row, minlength=3) / row.size for row in y]
    np.testing.assert_allclose(rates, [[0.25, 0.75, 0], [0, 0.5, 0.5]], 0.05)


def test_einsum_agrees_with_numpy(ours):
    sizes = {"a": 2, "B": 3, "c": 4, "d": 1, "e": 2}
    for seed in range(200):
        d = Draw(seed)
        terms = ["".join(d.one(*sizes) for _ in range(d.one(0, 1, 2, 3))) for _ in range(d.one(1, 2, 3))]
        leads = [d.one((), (), (3,), (1,), (2, 3)) for _ in terms]
        operands = [d.floats(*lead, *map(sizes.get, term)) for lead, term in zip(leads, terms, strict=True)]
        kept = "".join(label for label in d.rng.permutation(sorted(set("".join(terms)))) if d.one(0, 1))
        equation = ",".join(f"...{term}" for term in terms) + d.one("", f" -> {kept}...")
        (result,) = ours(*node("Einsum", *operands, equation=equation))
        np.testing.assert_allclose(
            result, np.einsum(equation, *operands), 1e-4, 1e-4, err_msg=equation, strict=True
        )


def test_a_seed_repeats_a_draw_and_no_seed_does_not(ours):
    like = np.zeros(100_000, np.float32)
    first, second = (ours(*node("RandomNormalLike", like, mean=3.0, scale=2.0))[0] for _ in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    assert (first.mean(), first.std()) == pytest.approx((3, 2), abs=0.05)
    first, second = (ours(*node("RandomUniformLike", like, low=-1.0, seed=5.0))[0] for _ in range(2))
    assert (first == second).all()
    assert (first.min(), first.mean(), first.max()) == pytest.approx((-1, 0, 1), abs=0.02)
    assert ours(*node("Bernoulli", like + 0.2, seed=1.0))[0].mean() == pytest.approx(0.2, abs=0.01)


def test_dropout_in_training_scales_what_its_mask_keeps(ours):
    x = Draw(0).floats(100_000)
    y, mask = ours(*node("Dropout", x, np.float32(0.75), True, outputs=2, seed=1))
    assert mask.mean() == pytest.approx(0.25, abs=0.01)
    np.testing.assert_array_equal(y, 4 * x * mask)
