// Tensors, and their way to and from typed arrays, nested arrays and numbers.
import { Handle, addressOf, own } from "./handle.js";
import {
  TenonError,
  c,
  call,
  check,
  exactNumber,
  ints,
  isRecord,
  mistyped,
  only,
  readInts,
  readText,
  s,
  text,
  view,
  words,
} from "./library.js";

/**
 * @typedef {"bool" | "i8" | "i16" | "i32" | "i64" | "u8" | "u16" | "u32" | "u64" | "f16" | "bf16" | "f32" | "f64"
 *   | "c64" | "c128" | "f8_e4m3" | "f8_e5m2"} Dtype
 * @typedef {Int8Array | Int16Array | Int32Array | BigInt64Array | Uint8Array | Uint16Array | Uint32Array
 *   | BigUint64Array | Float32Array | Float64Array} TypedArray
 * @typedef {number | bigint | boolean} Scalar
 * @typedef {Scalar | readonly (Scalar | readonly unknown[])[]} Nested Arrays of any depth.
 * @typedef {Tensor | Scalar} Operand A scalar takes the dtype of the tensor beside it, where that can hold it.
 */

/** @type {Partial<Record<Dtype, {new (buffer: ArrayBuffer, offset: number, length: number): TypedArray}>>} */
const ARRAYS = {
  i8: Int8Array,
  i16: Int16Array,
  i32: Int32Array,
  i64: BigInt64Array,
  u8: Uint8Array,
  u16: Uint16Array,
  u32: Uint32Array,
  u64: BigUint64Array,
  f32: Float32Array,
  f64: Float64Array,
  bool: Uint8Array,
  c64: Float32Array,
  c128: Float64Array,
};
const MOST_AXES = 32;

/** An array with a dtype and a shape. Make one with `tensor`, `zeros` and the like. */
export class Tensor extends Handle {
  /** @returns {Dtype} */
  get dtype() {
    return call(() => dtypeName(c._tn_dtype_of(addressOf(this, Tensor))));
  }

  /** @returns {number[]} */
  get shape() {
    return call(() => readInts((shape) => c._tn_shape(shape, addressOf(this, Tensor))));
  }

  /** The number of elements. */
  get size() {
    return call(() => exactNumber(c._tn_count(addressOf(this, Tensor))));
  }

  /**
   * A copy of the elements in row-major order. Bool gives bytes, a complex number its two parts in turn, and
   * narrow floats and quantised weights f32.
   * @returns {TypedArray}
   */
  data() {
    const dtype = ARRAYS[this.dtype] ? this.dtype : "f32";
    const length = this.size * (dtype.startsWith("c") ? 2 : 1);
    return call(() => {
      const code = dtypeCode(dtype);
      const elements = c._tn_contiguous(s, c._tn_astype(s, addressOf(this, Tensor), code));
      const address = c._tn_data(s, elements, code);
      check();
      return view(ARRAYS[dtype] ?? Float32Array, address, length).slice();
    });
  }

  /**
   * The elements as nested arrays of numbers or booleans. An integer past 2^53 is an error: `data` has it.
   * @returns {any}
   */
  toArray() {
    const { dtype, shape } = this;
    if (dtype.startsWith("c")) throw new TenonError("dtype", "take real() and imag() of a complex tensor first");
    const data = this.data();
    let next = 0;
    /** @type {(axis: number) => Nested} */
    const nest = (axis) => {
      if (axis < shape.length) return Array.from({ length: shape[axis] }, () => nest(axis + 1));
      const value = data[next++];
      return typeof value === "bigint" ? exactNumber(value) : dtype === "bool" ? value !== 0 : value;
    };
    return nest(0);
  }

  /**
   * The value of a tensor with one element.
   * @returns {number}
   */
  item() {
    const isWide = this.size === 1 && /^[iu]64$/.test(this.dtype);
    return isWide ? exactNumber(BigInt(this.data()[0])) : call(() => c._tn_item_float(s, addressOf(this, Tensor)));
  }

  /** The dtype, the shape and the elements, with the middle of a large tensor left out. */
  toString() {
    return call(() => readText(c._web_format(s, addressOf(this, Tensor))));
  }
}

/**
 * A tensor with a copy of `values`.
 * @param {TypedArray | Uint8ClampedArray | Nested} values
 * @param {{shape?: readonly number[], dtype?: Dtype}} [options] One size may be -1. By default a typed array keeps
 *   its dtype, numbers are f32 and bigints i64. Another dtype casts as `astype` does, but a value in nested arrays
 *   must be within an integer dtype's range.
 */
export function tensor(values, options = {}) {
  const { shape, dtype } = only(options, "shape", "dtype");
  return newTensor(() => {
    const flat = ArrayBuffer.isView(values) ? describe(/** @type {TypedArray} */ (values)) : flatten(values, dtype);
    const copy = copyOf(flat.array, arrayDtype(flat.array), flat.shape);
    const cast = c._tn_astype(s, copy, dtypeCode(dtype ?? flat.dtype));
    return shape === undefined ? cast : c._tn_reshape(s, cast, ints(shape));
  });
}

/** @param {TypedArray | Uint8ClampedArray} array */
const describe = (array) => ({ array, shape: [array.length], dtype: arrayDtype(array) });

/** @param {TypedArray | Uint8ClampedArray} array */
function arrayDtype(array) {
  // By name, since an array from another frame is no instance of this one's classes.
  const name = array[Symbol.toStringTag]?.replace("Clamped", "");
  const found = Object.entries(ARRAYS).find(([, Type]) => Type.name === name);
  if (!found) throw mistyped("a typed array of one of Tenon's dtypes", array);
  return /** @type {Dtype} */ (found[0]);
}

/**
 * @param {Nested} values
 * @param {Dtype | undefined} wanted
 * @returns {{array: TypedArray, shape: number[], dtype: Dtype}}
 */
function flatten(values, wanted) {
  const shape = [];
  /** @type {any[]} */
  let items = [values];
  while (Array.isArray(items[0])) {
    const { length } = items[0];
    if (shape.push(length) > MOST_AXES) throw new TenonError("limit", `more than ${MOST_AXES} axes`);
    if (items.some((item) => !Array.isArray(item) || item.length !== length))
      throw new TenonError("shape", `the arrays on axis ${shape.length - 1} differ in length`);
    // Spreading turns holes into undefined, where flat() would drop them.
    items = items.flatMap((item) => [...item]);
  }
  for (const item of items)
    if (!["number", "bigint", "boolean"].includes(typeof item)) throw mistyped("a number", item);
  const dtype = wanted ?? usualDtype(items);
  const isInteger = /^[iu]/.test(dtype) && dtype in ARRAYS;
  return { array: isInteger ? integers(items, dtype) : Float64Array.from(items, Number), shape, dtype };
}

/** @param {Scalar[]} items */
function usualDtype(items) {
  if (items.length > 0 && items.every((item) => typeof item === "boolean")) return "bool";
  const areWhole = () => items.every((item) => typeof item !== "number" || Number.isInteger(item));
  return items.some((item) => typeof item === "bigint") && areWhole() ? "i64" : "f32";
}

/**
 * @param {Scalar[]} items Fractions are dropped.
 * @param {Dtype} dtype
 * @returns {TypedArray}
 */
function integers(items, dtype) {
  const array = new /** @type {any} */ (ARRAYS[dtype])(items.length);
  const convert = dtype.endsWith("64") ? BigInt : Number;
  items.forEach((item, i) => {
    const whole = typeof item === "number" ? Math.trunc(item) : item;
    const exact = Number.isFinite(Number(whole)) ? convert(whole) : undefined;
    if (exact !== undefined) array[i] = exact;
    if (array[i] !== exact) throw new TenonError("limit", `${item} does not fit ${dtype}`);
  });
  return array;
}

/**
 * @param {ArrayBufferView} array
 * @param {Dtype} dtype
 * @param {number[]} shape
 * @returns {number}
 */
export function copyOf(array, dtype, shape) {
  const code = dtypeCode(dtype);
  const copy = c._tn_empty(s, code, ints(shape));
  const address = c._tn_data_mut(s, copy, code);
  check();
  view(Uint8Array, address, c._tn_bytes(copy) >>> 0).set(
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength),
  );
  return copy;
}

/**
 * The tensor that `body` gets from C.
 * @param {() => number} body
 */
export const newTensor = (body) => call(() => own(new Tensor(), Tensor, body()));

/**
 * The entries of the list that `body` gets from C.
 * @param {() => number} body
 * @returns {Record<string, Tensor>}
 */
export function newTensors(body) {
  return call(() => {
    const found = body();
    check();
    const entries = Array.from({ length: c._tn_list_count(found) }, (_, i) => [
      readText(c._tn_list_name(found, i)),
      own(new Tensor(), Tensor, c._tn_list_at(s, found, i)),
    ]);
    return Object.fromEntries(entries);
  });
}

/**
 * @param {Operand} x
 * @returns {number}
 */
export function operand(x) {
  if (typeof x === "boolean") return c._tn_bool(s, Number(x));
  if (typeof x === "number")
    return Number.isSafeInteger(x) && !Object.is(x, -0) ? c._tn_int(s, BigInt(x)) : c._tn_float(s, x);
  if (typeof x !== "bigint") return addressOf(x, Tensor);
  if (BigInt.asIntN(64, x) === x) return c._tn_int(s, x);
  if (BigInt.asUintN(64, x) === x) return c._tn_uint(s, x);
  throw new TenonError("limit", `${x} does not fit 64 bits`);
}

/**
 * A tn_tensors.
 * @param {readonly Operand[]} parts
 */
export function operands(parts) {
  if (!Array.isArray(parts)) throw mistyped("an array of tensors", parts);
  const addresses = Array.from(parts, operand);
  return words([words(addresses), addresses.length]);
}

/**
 * A tn_list.
 * @param {Record<string, Operand>} named
 * @returns {number}
 */
export function list(named) {
  if (!isRecord(named)) throw mistyped("an object of named tensors", named);
  const entries = Object.entries(named);
  return c._tn_list_of(s, words(entries.flatMap(([name, x]) => [text(name), operand(x)])), entries.length);
}

/**
 * @param {Dtype} name
 * @returns {number}
 */
export function dtypeCode(name) {
  const code = c._tn_dtype_from_name(text(name));
  if (!code) throw new TenonError("dtype", `there is no dtype '${name}'`);
  return code;
}

/** @param {number} code */
export const dtypeName = (code) => /** @type {Dtype} */ (readText(c._tn_dtype_name(code)));
