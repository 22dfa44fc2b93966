// Each of the module's functions reaches the C function that it should, with its arguments in their places.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { check, fails, matrix, same, tn } from "./checks.js";
import { gguf, inProject, npy, onnx, safetensors } from "./files.js";

function near(tensor, expected) {
  assert.equal(tensor.size, expected.length);
  for (const [i, value] of tensor.data().entries())
    assert.ok(Math.abs(value - expected[i]) < 1e-6, `${value} is not ${expected[i]}`);
}

check("every element-wise function in the header is there, and agrees with a formula", () => {
  const header = readFileSync(inProject("include/tenon/elementwise.h"), "utf8");
  const declared = [...header.matchAll(/tn_(\w+)\(tn_scope \*s, tn_tensor \*(x|a, tn_tensor \*b)\);/g)];
  assert.ok(declared.length > 70);
  for (const [, name, operands] of declared) {
    const dtype = name.startsWith("logical") ? "bool" : name.startsWith("bitwise") ? "i32" : "f64";
    const [a, b] = [[0.25, 3, 0], [2, -1.5, 1]].map((values) => tn.tensor(values, { dtype }));
    const direct = tn[name.replace(/_(.)/g, (_, letter) => letter.toUpperCase())](a, b);
    same(direct, tn.eval(`${name}(${operands === "x" ? "a" : "a, b"})`, { a, b }).toArray());
  }
  near(tn.atan2(tn.tensor([1, -2]), 3), [Math.atan2(1, 3), Math.atan2(-2, 3)]);
});

check("scalars are weak", () => {
  const bytes = tn.tensor(Uint8Array.of(3));
  assert.deepEqual(tn.multiply(bytes, 2).data(), Uint8Array.of(6));
  assert.deepEqual(tn.multiply(bytes, 0.5).data(), Float32Array.of(1.5));
  same(tn.copysign(tn.tensor([1]), -0), [-1]);
  same(tn.add(tn.zeros([1], "f64"), 0.1), [0.1]);
  fails(() => tn.add(bytes, 300), "dtype");
});

check("making, arranging and selecting", () => {
  const x = matrix();
  same(tn.arange(5, 0, -2), [5, 3, 1]);
  same(tn.oneHot(tn.arange(1, 3), 3, "u8"), [[0, 1, 0], [0, 0, 1]]);
  same(tn.astype(tn.tensor([-1.5, 300]), "i8"), [-1, 127]);
  same(tn.permuteDims(tn.reshape(x, [3, 1, 2]), [1, 2, 0]), [[[1, 3, 5], [2, 4, 6]]]);
  same(tn.slice(x, 1, -1, undefined, -2), [[3, 1], [6, 4]]);
  same(tn.slice(x, 0, 0, 1), [[1, 2, 3]]);
  same(tn.take(x, 2, 1), [3, 6]);
  same(tn.concat([tn.ones([2, 1]), x], 1), [[1, 1, 2, 3], [1, 4, 5, 6]]);
  same(tn.where(tn.tensor([[true], [false]]), tn.tensor([1, 2, 3]), -1), [[1, 2, 3], [-1, -1, -1]]);
  same(tn.whereRows(tn.tensor([false, true]), x, 0), [[0, 0, 0], [4, 5, 6]]);
  same(tn.clip(x, 2, 5), [[2, 2, 3], [4, 5, 5]]);
  fails(() => tn.take(x, 2), "index");
});

check("reductions", () => {
  const x = matrix();
  const rows = { sum: [6, 15], prod: [6, 120], min: [1, 4], max: [3, 6], mean: [2, 5], countNonzero: [3, 3] };
  for (const [name, expected] of Object.entries(rows)) same(tn[name](x, { axis: -1 }), expected);
  same(tn.sum(x, { keepdims: true }), [[21]]);
  same(tn.sum(x, { axis: [] }), x.toArray());
  same(tn.variance(x, { axis: 0 }), [2.25, 2.25, 2.25]);
  same(tn.std(x, { axis: 1, correction: 1, keepdims: true }), [[1], [1]]);
  same(tn.all(tn.less(x, 5), { axis: 1 }), [true, false]);
  same(tn.any(tn.greater(x, 5), { axis: 1 }), [false, true]);
  near(tn.logsumexp(tn.zeros([2])), [Math.LN2]);
  same(tn.argmax(x), [2, 2]);
  same(tn.argmin(x, 0), [0, 0, 0]);
  same(tn.topk(x, 2).values, [[3, 2], [6, 5]]);
  same(tn.cumulativeSum(x), [[1, 3, 6], [4, 9, 15]]);
  near(tn.softmax(tn.tensor([0, Math.log(3)])), [0.25, 0.75]);
  near(tn.normalize(tn.tensor([3, 4])), [0.6, 0.8]);
});

check("products and formulas", () => {
  const x = matrix();
  same(tn.matmul(x, tn.matrixTranspose(x)), [[14, 32], [32, 77]]);
  same(tn.linear(tn.tensor([1, 0, 1]), x, tn.tensor([10, 20])), [14, 30]);
  same(tn.linear(tn.tensor([1, 0, 1]), x), [4, 10]);
  same(tn.einsum("ij,ij->i", x, x), [14, 77]);
  same(tn.eval("sum(where(x > limit, x * x, 0), axis=1)", { x, limit: 2 }), [9, 77]);
  same(tn.eval(`${"abs(".repeat(250)}x${")".repeat(250)}`, { x: -1 }), 1);
  fails(() => tn.eval("x +", { x }), "format", /column/);
});

check("sparse matrices", () => {
  const whole = (values) => tn.tensor(values, { dtype: "i32" });
  const a = tn.SparseMatrix.fromCoo(whole([1, 0, 1, 1]), whole([2, 1, 0, 2]), tn.tensor([1, 2, 1, 2]));
  const dense = (b, expected) => same(b.toDense(), expected);
  assert.deepEqual([a.shape, a.count, a.coalesce().count], [[2, 3], 4, 3]);
  same(a.rowIndices(), [1, 0, 1, 1]);
  same(a.columnIndices(), [2, 1, 0, 2]);
  same(a.values(), [1, 2, 1, 2]);
  const { pointers, indices, values } = a.toCsr();
  dense(tn.SparseMatrix.fromCsr(pointers, indices, values, [2, 4]), [[0, 2, 0, 0], [1, 0, 3, 0]]);
  same(a.spmm(tn.matrixTranspose(matrix())), [[4, 10], [10, 22]]);
  same(a.sum(1), [2, 4]);
  same(a.sum(), 6);
  dense(a.spspmm(a.transpose()), [[4, 0], [0, 10]]);
  dense(a.add(a.multiply(2)), [[0, 6, 0], [3, 0, 9]]);
  dense(a.multiply(tn.tensor([[1], [10]])), [[0, 2, 0], [10, 0, 30]]);
  dense(a.multiply(tn.SparseMatrix.fromDense(matrix())), [[0, 4, 0], [4, 0, 18]]);
  dense(a.sddmm(tn.tensor([1, 2]), tn.tensor([1, 2, 3])), [[0, 4, 0], [2, 0, 18]]);
  near(a.withValues(tn.ones([4])).softmax().values(), [1 / 3, 1, 1 / 3, 1 / 3]);
  fails(() => tn.SparseMatrix.fromCoo(whole([2]), whole([0]), tn.ones([1]), [2, 2]), "index");
});

check("gradients, and Adam's first step, which is the rate against the gradient's sign", () => {
  const x = tn.variable(tn.tensor([1, -2]));
  const gradients = tn.grad(tn.sum(tn.multiply(tn.square(x), tn.detach(x))), { x });
  same(gradients.x, [2, 8]);
  new tn.Adam().step({ x }, gradients, 0.25);
  near(x, [0.75, -2.25]);
  near(tn.crossEntropy(tn.zeros([1, 4]), tn.arange(0, 1)), [Math.log(4)]);
});

check("random numbers follow their seed and their bounds", () => {
  const draw = (seed) => new tn.Random(seed).uniform([50], 2, 3).toArray();
  assert.deepEqual(draw(1), draw(1));
  assert.notDeepEqual(draw(1), draw(2 ** 32 + 1));
  assert.ok(draw(1).every((value) => value >= 2 && value < 3));
  assert.ok(Math.abs(tn.mean(new tn.Random(1).normal([1000], 5, 0.1)).item() - 5) < 0.02);
  assert.deepEqual(new tn.Random(1).permutation(4).toArray().sort(), [0, 1, 2, 3]);
});

check("files load from bytes", () => {
  const file = npy([2, 2], [1, 2, 3, 4]);
  const offset = Buffer.concat([Buffer.alloc(1), file]).subarray(1);
  for (const bytes of [offset, Uint8Array.from(file).buffer, gzipSync(file)])
    same(tn.loadTensor(bytes), [[1, 2], [3, 4]]);
  assert.deepEqual(Object.keys(tn.load(file)), [""]);

  const archive = safetensors([["__proto__", [1]], ["\ufeffgewicht ü", [2, 3]]]);
  const members = Object.entries(tn.load(archive)).map(([name, x]) => [name, x.toArray()]);
  assert.deepEqual(members, [["__proto__", [1]], ["\ufeffgewicht ü", [2, 3]]]);
  same(tn.loadTensor(archive, { member: "__proto__" }), [1]);

  const mixed = Buffer.from(archive.toString("latin1").replace("F32", "X32"), "latin1");
  fails(() => tn.load(mixed), "dtype", /X32/);
  assert.deepEqual(Object.keys(tn.load(mixed, { skipUnsupported: true })), ["\ufeffgewicht ü"]);

  const levels = Array.from({ length: 32 }, (_, i) => i - 16);
  same(tn.load(gguf(levels)).w, [levels.map((level) => level / 2)]);
  const market = Buffer.from("%%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 2.5\n");
  same(tn.loadSparse(market).toDense(), [[0, 2.5]]);
  assert.equal(`${tn.loadSparse(market)}`, "sparse f64[1, 2], 1 stored");
  fails(() => tn.load(file.subarray(0, -1), { name: "cut.npy" }), "format", /cut\.npy/);
  fails(() => tn.loadTensor(archive, { name: "two" }), "argument", /^load_tensor: two: the file holds 2/);
  fails(() => tn.load(Buffer.from("<h1>404 Not Found</h1>")), "unsupported", /text of no known format/);
  fails(() => tn.load(new Uint8Array(), { name: "empty.gguf" }), "format");
});

check("a model describes itself, runs, and needs its bytes no longer", () => {
  const bytes = onnx();
  const model = new tn.Model(bytes);
  bytes.fill(0);
  assert.deepEqual(model.inputs, [{ name: "x", dtype: "f32", shape: ["batch", 2] }]);
  assert.deepEqual(new tn.Model(onnx({ batch: null })).outputs, [{ name: "y", dtype: "f32", shape: [null, 2] }]);
  const { y } = model.run({ x: tn.tensor([[1, 1], [2, 0]]) });
  fails(() => model.run({ x: matrix() }), "shape");
  model.free();
  same(y, [[4, 0], [2, 4]]);
  fails(() => model.run({}), "argument", /this Model has been freed/);
  fails(() => new tn.Model(onnx({ activation: "Unheard" })), "unsupported", /Unheard/);
  fails(() => new tn.Model(onnx().subarray(0, 40), { name: "cut.onnx" }), "format", /cut\.onnx/);
});
