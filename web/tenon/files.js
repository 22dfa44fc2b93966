// Tensors and models from the bytes of a file.
import { Handle, addressOf, own } from "./handle.js";
import { c, call, mistyped, only, readInts, readText, s, text } from "./library.js";
import { newMatrix } from "./sparse.js";
import { copyOf, dtypeName, list, newTensor, newTensors } from "./tensor.js";

/** @import { Dtype, Operand, Tensor } from "./tensor.js" */

/**
 * @typedef {ArrayBuffer | ArrayBufferView} Bytes
 * @typedef {object} FileOptions
 * @property {string} [name] The file's name, for messages. Its suffix gives the format, or else the first bytes do.
 * @typedef {object} LoadOptions
 * @property {string} [member] Load only the tensor of this name.
 * @property {boolean} [skipUnsupported] Leave out the tensors of a dtype or an encoding that Tenon lacks.
 */

const UNNAMED = "bytes";

/** @param {Bytes} bytes */
function content(bytes) {
  const isBuffer = Object.prototype.toString.call(bytes) === "[object ArrayBuffer]";
  const array = isBuffer ? new Uint8Array(/** @type {ArrayBuffer} */ (bytes)) : bytes;
  if (!ArrayBuffer.isView(array)) throw mistyped("an ArrayBuffer or a view of one", bytes);
  return copyOf(array, "u8", [array.byteLength]);
}

/**
 * @param {string} loader
 * @param {Bytes} bytes
 * @param {FileOptions & LoadOptions} options
 * @returns {number}
 */
function read(loader, bytes, options) {
  const { name = UNNAMED, member, skipUnsupported } = only(options, "name", "member", "skipUnsupported");
  const chosen = c._web_load_options(content(bytes), member === undefined ? 0 : text(member), skipUnsupported ? 1 : 0);
  return c[loader](s, text(name), chosen);
}

/**
 * The tensors in a .safetensors or GGUF file, by name. A format of one array, such as .npy, gives it the name "".
 * @param {Bytes} bytes
 * @param {FileOptions & LoadOptions} [options]
 */
export function load(bytes, options = {}) {
  return newTensors(() => read("_tn_load", bytes, options));
}

/**
 * The only tensor in a file, or the one that `member` names.
 * @param {Bytes} bytes
 * @param {FileOptions & LoadOptions} [options]
 */
export function loadTensor(bytes, options = {}) {
  return newTensor(() => read("_tn_load_tensor", bytes, options));
}

/**
 * The matrix in a Matrix Market file.
 * @param {Bytes} bytes
 * @param {FileOptions} [options]
 */
export function loadSparse(bytes, options = {}) {
  return newMatrix(() => read("_tn_sparse_load", bytes, only(options, "name")));
}

/**
 * @typedef {object} SignatureEntry
 * @property {string} name
 * @property {Dtype} dtype
 * @property {(number | string | null)[]} shape For each axis a size, a symbol such as "batch", or null for any size.
 */

/**
 * @param {number} signature
 * @returns {SignatureEntry[]}
 */
function entriesOf(signature) {
  return Array.from({ length: c._tn_signature_count(signature) }, (_, i) => {
    const entry = c._tn_signature_at(signature, i);
    const sizes = readInts((shape) => c._web_entry_shape(shape, entry));
    return {
      name: readText(c._web_entry_name(entry)),
      dtype: dtypeName(c._web_entry_dtype(entry)),
      shape: sizes.map((size, axis) => (size >= 0 ? size : readText(c._web_entry_symbol(entry, axis)) || null)),
    };
  });
}

/** An ONNX model, or a language model in GGUF, which Tenon runs itself. */
export class Model extends Handle {
  /**
   * @param {Bytes} bytes
   * @param {FileOptions} [options]
   */
  constructor(bytes, options = {}) {
    super();
    const { name = UNNAMED } = only(options, "name");
    call(() => own(this, Model, c._web_model_open(s, text(name), content(bytes))));
  }

  /** What a run needs. */
  get inputs() {
    return call(() => entriesOf(c._tn_model_inputs(addressOf(this, Model))));
  }

  /** What a run gives. */
  get outputs() {
    return call(() => entriesOf(c._tn_model_outputs(addressOf(this, Model))));
  }

  /**
   * The outputs by name, for inputs by name.
   * @param {Record<string, Operand>} inputs
   */
  run(inputs) {
    return newTensors(() => c._tn_model_run(s, addressOf(this, Model), list(inputs)));
  }
}
