/* Tensors: getting memory in, asking about it, getting it out, and writing to it. */
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include <tenon/dtype.h>
#include <tenon/scope.h>

/** A new tensor whose elements are unspecified until written, as through tn_data_mut. */
TN_API tn_tensor *tn_empty(tn_scope *s, tn_dtype dtype, tn_ints shape);

/** A new tensor of zeros. */
TN_API tn_tensor *tn_zeros(tn_scope *s, tn_dtype dtype, tn_ints shape);

/** A new tensor of ones. */
TN_API tn_tensor *tn_ones(tn_scope *s, tn_dtype dtype, tn_ints shape);

/** A new tensor filled with `value`, which broadcasts to `shape` and is cast as by tn_astype. */
TN_API tn_tensor *tn_full(tn_scope *s, tn_dtype dtype, tn_ints shape, tn_tensor *value);

/** A copy of row-major `data`, which need not be aligned. `bytes` must be exactly what the shape takes. */
TN_API tn_tensor *tn_from_data(tn_scope *s, tn_dtype dtype, tn_ints shape, const void *data, size_t bytes);

/**
 * A read-only view of row-major `data` in host memory; nothing is copied. The memory must be aligned for
 * `dtype`, must be exactly `bytes` long, and must outlive everything that views it.
 */
TN_API tn_tensor *tn_borrow(tn_scope *s, tn_dtype dtype, tn_ints shape, const void *data, size_t bytes);

/** For tn_wrap. */
typedef struct tn_wrap_options {
    size_t size;
    tn_ints strides; /**< In elements, of any sign; none for row-major. */
    int64_t offset;  /**< Elements from `data` to the tensor's first. */
    /** Called exactly once, on any thread: when nothing views the memory any more, or when the call fails. */
    void (*release)(void *context);
    void *context;    /**< For `release`. */
    tn_device device; /**< Where `data` points. */
    bool read_only;   /**< Refuse every write through the tensor and its views. */
    /** The source gives no length: ignore `bytes`, and trust the strides in both directions. */
    bool unsized;
    /** The memory may change without Tenon knowing, so an autograd graph that needs it saves a copy. */
    bool is_volatile;
    uint8_t reserved[1];
} tn_wrap_options;

/**
 * A view of the caller's memory, which must be aligned for `dtype`; nothing is copied. Without strides or an
 * offset, `bytes` must be exactly what the shape takes; with them, every element must lie within `bytes` of
 * `data`. Without a release callback the memory must outlive everything that views it.
 */
TN_API tn_tensor *tn_wrap(tn_scope *s, tn_dtype dtype, tn_ints shape, void *data, size_t bytes,
                          const tn_wrap_options *options);

/**
 * Weak scalars. Like a Python number in NumPy, one takes the other operand's dtype unless its own kind is
 * higher, and it works with any device. An integer that does not fit that dtype is an error. Alone they are
 * f32, i64, u64 and bool.
 */
TN_API tn_tensor *tn_float(tn_scope *s, double value);
TN_API tn_tensor *tn_int(tn_scope *s, int64_t value);
TN_API tn_tensor *tn_uint(tn_scope *s, uint64_t value);
TN_API tn_tensor *tn_bool(tn_scope *s, bool value);

/** A tensor's properties; zero for NULL. A shape or strides are valid as long as the tensor. */
TN_API tn_dtype tn_dtype_of(const tn_tensor *t);
TN_API tn_device tn_device_of(const tn_tensor *t);
TN_API int tn_rank(const tn_tensor *t);
TN_API tn_ints tn_shape(const tn_tensor *t);
TN_API tn_ints tn_strides(const tn_tensor *t); /**< In elements. */
TN_API int64_t tn_count(const tn_tensor *t);   /**< The number of elements. */
TN_API size_t tn_bytes(const tn_tensor *t);    /**< What a row-major copy would take. */
TN_API bool tn_is_contiguous(const tn_tensor *t);
TN_API bool tn_is_read_only(const tn_tensor *t); /**< Also true where elements share an address. */
TN_API bool tn_is_borrowed(const tn_tensor *t);  /**< Retaining it does not keep its memory alive. */

/** Where the first element is, on the tensor's device, for use with its strides. tn_data checks more. */
TN_API const void *tn_address(const tn_tensor *t);

/** The size of one axis, counted from the end if negative; 0 on failure. */
TN_API int64_t tn_dim(tn_scope *s, tn_tensor *t, int axis);

/** The number of elements in a shape; 0 on failure. */
TN_API int64_t tn_shape_count(tn_scope *s, tn_ints shape);

/** Writes a shape's row-major strides, in elements, to an array of `shape.count` integers. */
TN_API tn_status tn_shape_strides(tn_scope *s, tn_ints shape, int64_t *strides);

/** The value of a tensor with one element, of any real dtype and on any device; 0 on failure. */
TN_API double tn_item_float(tn_scope *s, tn_tensor *t);

/** As tn_item_float, for bool and integer tensors. A float, or a u64 that does not fit, is an error. */
TN_API int64_t tn_item_int(tn_scope *s, tn_tensor *t);

/**
 * The elements in place, valid as long as the tensor. Fails unless the tensor is contiguous, of `dtype` and
 * in host memory. NULL only on failure, even if there are no elements.
 */
TN_API const void *tn_data(tn_scope *s, tn_tensor *t, tn_dtype dtype);

/**
 * As tn_data, for writing: a read-only tensor is TN_ERR_READ_ONLY. The autograd graph counts this call as the
 * write, so call it again before each change.
 */
TN_API void *tn_data_mut(tn_scope *s, tn_tensor *t, tn_dtype dtype);

/**
 * Copies the elements out in row-major order, from any layout or device. The tensor must be of `dtype`, and
 * `out`, of `bytes`, may be longer than needed.
 */
TN_API tn_status tn_read(tn_scope *s, tn_tensor *t, tn_dtype dtype, void *out, size_t bytes);

/** As tn_read, whatever the dtype. */
TN_API tn_status tn_read_bytes(tn_scope *s, tn_tensor *t, void *out, size_t bytes);

/** A contiguous, writable copy. */
TN_API tn_tensor *tn_copy(tn_scope *s, tn_tensor *t);

/** `t` itself if it is contiguous, and otherwise a copy. */
TN_API tn_tensor *tn_contiguous(tn_scope *s, tn_tensor *t);

/**
 * `t` itself if it is of `dtype`, and otherwise a converted copy. Floats round to nearest even, once.
 * Integers wrap. A float becomes an integer by truncating and saturating, and NaN gives 0. A complex
 * number becomes only a complex number or a bool; tn_real gives its real part.
 */
TN_API tn_tensor *tn_astype(tn_scope *s, tn_tensor *t, tn_dtype dtype);

/** `t` itself if it is on `device`, and otherwise a copy there. */
TN_API tn_tensor *tn_to_device(tn_scope *s, tn_tensor *t, tn_device device);

/**
 * Copy-on-write: makes `*t` contiguous, writable and shared with nothing else. Unless it already is, `*t`
 * becomes an unrecorded copy, which replaces the scope's reference to the old tensor. While recording, a
 * recorded `*t` is an error, as it is for any write.
 */
TN_API tn_status tn_unshare(tn_scope *s, tn_tensor **t);

/**
 * Writes `source` into `target`, which may be any writable view and may overlap it. `source` broadcasts, and
 * is cast unless it is of a higher kind (a float into integers, say), which is an error. While recording, a
 * recorded `target` or `source` is also an error.
 */
TN_API tn_status tn_assign(tn_scope *s, tn_tensor *target, tn_tensor *source);

#endif
