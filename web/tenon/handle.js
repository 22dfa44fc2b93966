// Who owns the library's objects, and when they are freed.
import { TenonError, afterCall, c, call, check, mistyped, s } from "./library.js";

/** Kept out of users' reach, so that no address can be forged. @type {WeakMap<Handle, Ownership>} */
const live = new WeakMap();
/** The handles of each scope that is open, the innermost last. @type {Set<Handle>[]} */
const scopes = [];
const forgotten = new FinalizationRegistry((/** @type {number} */ address) => c._tn_release(address));

/** Something in the library's memory. It lives until it is freed, its scope ends, or it is garbage collected. */
export class Handle {
  /** Frees it now. Using it afterwards is an error, but freeing it again is not. */
  free() {
    const ownership = live.get(this);
    if (!ownership) return;
    live.delete(this);
    forgotten.unregister(this);
    ownership.scope?.delete(this);
    c._tn_release(ownership.address);
  }

  /** Takes it out of its scope, so that it outlives every scope. */
  keep() {
    moveTo(undefined, this);
    return this;
  }

  /**
   * Throws, since `loss < 1` would otherwise compare text, and be false.
   * @returns {never}
   */
  valueOf() {
    throw new TypeError(`a ${this.constructor.name} is no operand for an operator: use item() or toString()`);
  }

  /** For Node's console.log. */
  [Symbol.for("nodejs.util.inspect.custom")]() {
    try {
      return this.toString();
    } catch (error) {
      return `${this.constructor.name} (${/** @type {Error} */ (error).message})`;
    }
  }

  /** Tells it apart from a plain object. */
  get [Symbol.toStringTag]() {
    return this.constructor.name;
  }
}

/**
 * @typedef {object} Ownership
 * @property {number} address
 * @property {Function} kind
 * @property {Set<Handle>} [scope]
 */

/**
 * @param {Set<Handle> | undefined} owner
 * @param {Handle} handle
 */
function moveTo(owner, handle) {
  const ownership = live.get(handle);
  if (!ownership) return;
  ownership.scope?.delete(handle);
  ownership.scope = owner?.add(handle);
}

/**
 * Runs `work` and frees all that it made, but for what it returns: by itself, or within arrays, maps, sets and
 * objects. That passes to the enclosing scope. `work` must not be async.
 * @template T
 * @param {() => T} work
 * @returns {T}
 */
export function scope(work) {
  // Their bodies run on after the scope has ended.
  if (/Async|Generator/.test(Object.prototype.toString.call(work))) throw notSynchronous();
  /** @type {Set<Handle>} */
  const made = new Set();
  scopes.push(made);
  try {
    const result = work();
    if (result instanceof Promise) {
      // It will fail on what is freed here, and nobody has it to handle that.
      result.catch(() => {});
      throw notSynchronous();
    }
    for (const handle of handlesIn(result)) if (made.has(handle)) moveTo(scopes.at(-2), handle);
    return result;
  } finally {
    scopes.pop();
    for (const handle of made) handle.free();
  }
}

const notSynchronous = () => new TypeError("a scope's function must not be async or a generator");

/** @param {unknown} root */
function* handlesIn(root) {
  // Iterating over a set also visits what is added meanwhile, and each only once.
  const found = new Set([root]);
  for (const value of found) {
    if (value instanceof Handle) yield value;
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue;
    const parts = value instanceof Map || value instanceof Set ? value : Object.values(value);
    for (const part of parts) if (typeof part === "object") found.add(part);
  }
}

/** The bytes that live handles hold, with a little for bookkeeping. */
export function bytesInUse() {
  return call(() => c._tn_scope_bytes(s) >>> 0);
}

/**
 * Makes `handle` own what C has just returned.
 * @template {Handle} T
 * @param {T} handle
 * @param {Function} kind
 * @param {number} address
 */
export function own(handle, kind, address) {
  check();
  c._tn_retain(address);
  live.set(handle, { address, kind, scope: scopes.at(-1)?.add(handle) });
  forgotten.register(handle, address, handle);
  return handle;
}

/**
 * @param {Handle} handle
 * @param {Function} kind
 */
export function addressOf(handle, kind) {
  const ownership = live.get(handle);
  if (!ownership && handle instanceof Handle)
    throw new TenonError("argument", `this ${handle.constructor.name} has been freed`);
  if (ownership?.kind !== kind) throw mistyped(`a ${kind.name}`, handle);
  // A getter on a later argument could free it before C is called.
  const { address } = ownership;
  c._tn_retain(address);
  afterCall(() => c._tn_release(address));
  return address;
}
