/* Reading, mapping and writing raw elements. */
#include "io/array.h"

#include "base/arithmetic.h"

#include <string.h>
#include <tenon/create.h>
#include <tenon/encoding.h>
#include <tenon/layers.h>
#include <tenon/view.h>

bool array_add_axis(tn_scope *s, array_layout *layout, int64_t size) {
    if (layout->rank == TN_MAX_RANK)
        tn_fail(s, TN_ERR_LIMIT, "the array has more than %d axes", TN_MAX_RANK);
    else
        layout->shape[layout->rank++] = size;
    return scope_ok(s);
}

int64_t array_bytes(tn_scope *s, const array_layout *layout) {
    if (layout->encoding) return (int64_t)tn_encoded_bytes(s, layout->encoding, array_shape(layout));
    int64_t bytes;
    if (__builtin_mul_overflow(tn_shape_count(s, array_shape(layout)), tn_dtype_size(layout->dtype), &bytes))
        tn_fail(s, TN_ERR_LIMIT, "the size of the array overflows 64 bits");
    return scope_ok(s) ? bytes : 0;
}

tn_tensor *array_outline(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    static const _Alignas(16) char zero[16];
    return tn_broadcast_to(s, tn_borrow(s, dtype, TN_SCALAR, zero, tn_dtype_size(dtype)), shape);
}

#define SWAP_EACH(bits)                 \
    for (int64_t i = 0; i < count; i++) \
    ((uint##bits##_t *)data)[i] = __builtin_bswap##bits(((uint##bits##_t *)data)[i])

static void swap_bytes(void *data, int64_t count, tn_dtype dtype) {
    size_t parts = tn_dtype_kind(dtype) == TN_KIND_COMPLEX ? 2 : 1, size = tn_dtype_size(dtype) / parts;
    count *= (int64_t)parts;
    if (size == 2) SWAP_EACH(16);
    if (size == 4) SWAP_EACH(32);
    if (size == 8) SWAP_EACH(64);
}

typedef struct {
    handle handle;
    char *start;
    size_t bytes;
} mapping;

static void mapping_destroy(void *object) {
    mapping *m = object;
    if (m->start) os_unmap(m->start, m->bytes);
}

/* One mapping serves all of a file's members. */
static mapping *mapping_of(tn_scope *s, tn_file *file) {
    if (file->mapping) return file->mapping;
    if (!memory_require_addressable(s, file->bytes)) return NULL;
    mapping *m = handle_new(s, sizeof *m, 0, mapping_destroy);
    if (!m) return NULL;
    m->start = os_map(file->descriptor, (size_t)file->bytes);
    if (!m->start) {
        fail_for_system(s, "map the file");
        return NULL;
    }
    m->bytes = (size_t)file->bytes;
    return file->mapping = handle_retain(m);
}

static tn_tensor *map_elements(tn_scope *s, source *in, const tn_tensor *like) {
    mapping *m = in->file->content ? NULL : mapping_of(s, in->file);
    if (!scope_ok(s)) return NULL;
    char *first = (m ? m->start : (char *)in->file->content) + in->position;
    void *owner = m ? (void *)m : in->file->options.content;
    in->position += (int64_t)tn_bytes(like);
    return tn_wrap(s, tn_dtype_of(like), tn_shape(like), first, tn_bytes(like),
                   TN_OPTIONS(tn_wrap_options, .read_only = true, .release = tn_release,
                              .context = handle_retain(owner)));
}

static tn_tensor *read_elements(tn_scope *s, source *in, const tn_tensor *like, bool swapped) {
    tn_dtype dtype = tn_dtype_of(like);
    tn_tensor *t = tn_empty(s, dtype, tn_shape(like));
    void *data = tn_data_mut(s, t, dtype);
    if (!data || !source_read(s, in, data, (int64_t)tn_bytes(t), "the array")) return NULL;
    size_t size = tn_dtype_size(dtype);
    for (int64_t done = 0; swapped && done < tn_count(t) && scope_poll(s); done += ARRAY_SLAB)
        swap_bytes((char *)data + (size_t)done * size, smaller(tn_count(t) - done, ARRAY_SLAB), dtype);
    return t;
}

static tn_tensor *reverse_axes(tn_scope *s, tn_tensor *t) {
    int64_t axes[TN_MAX_RANK];
    for (int axis = 0; axis < tn_rank(t); axis++)
        axes[axis] = -1 - axis;
    return tn_permute_dims(s, t, (tn_ints){axes, (size_t)tn_rank(t)});
}

tn_tensor *array_read(tn_scope *s, source *in, const array_layout *layout, bool outline) {
    tn_tensor *like = array_outline(s, layout->dtype, array_shape(layout));
    if (!source_holds(s, in, array_bytes(s, layout), "the array")) return NULL;
    if (outline) return like;
    if (layout->encoding) return array_read_encoded(s, in, layout, 0, layout->encoding);

    int64_t size = (int64_t)tn_dtype_size(layout->dtype);
    bool swapped = layout->big_endian && size > 1;
    bool aligned = ((uintptr_t)in->file->content + (uint64_t)in->position) % (uint64_t)size == 0;
    bool mapped = in->file->options.map && !in->decode && !swapped && aligned;
    if (layout->column_major) like = reverse_axes(s, like);
    tn_tensor *t = mapped ? map_elements(s, in, like) : read_elements(s, in, like, swapped);
    if (layout->column_major) t = reverse_axes(s, t);
    return mapped ? t : tn_contiguous(s, t);
}

tn_tensor *array_read_member(tn_scope *s, tn_file *file, size_t index, bool outline) {
    array_layout layout;
    source *in = format_find(s, file->format)->locate(s, file, index, &layout);
    return in ? array_read(s, in, &layout, outline) : NULL;
}

tn_tensor *array_in_slabs(tn_scope *s, tn_tensor *t) {
    bool by_rows = tn_rank(t) == 2 && tn_shape(t).values[1] <= ARRAY_SLAB;
    return tn_encoding_of(t) && !by_rows ? tn_dequantize(s, t) : t;
}

/*
 * A view of the elements from `first` on: whole rows, along the first axis whose rows are short enough. Those
 * of an encoded matrix are decoded.
 */
static tn_tensor *view_from(tn_scope *s, tn_tensor *t, int64_t first, int64_t most) {
    if (tn_encoding_of(t)) {
        int64_t length = tn_dim(s, t, 1), row = first / length,
                end = smaller(row + divide_up(most, length), tn_dim(s, t, 0));
        t = tn_embedding(s, t, tn_arange(s, TN_I64, row, end, 1));
        first %= length;
    }
    while (tn_count(t) > most) {
        int64_t row = tn_count(t) / tn_shape(t).values[0];
        if (row <= most) return tn_slice(s, t, 0, first / row, first / row + most / row, 1);
        t = tn_select(s, t, 0, first / row);
        first %= row;
    }
    return t;
}

array_slab array_slab_at(tn_scope *s, tn_tensor *t, tn_dtype dtype, int64_t first, int64_t most) {
    tn_tensor *slab = convert_values(s, view_from(s, t, first, most), dtype);
    /* To Tenon any byte but 0 is true, and to other readers only 1. */
    if (dtype == TN_BOOL) slab = tn_astype(s, slab, TN_U8);
    slab = tn_contiguous(s, tn_to_device(s, slab, TN_CPU));
    const void *data = tn_data(s, slab, tn_dtype_of(slab));
    return data ? (array_slab){data, tn_count(slab), tn_bytes(slab)} : (array_slab){0};
}

void array_write(tn_scope *s, sink *out, tn_tensor *t, tn_dtype dtype, bool big_endian,
                 const tn_progress *progress) {
    tn_mark start = tn_scope_mark(s);
    t = array_in_slabs(s, t);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t done = 0; done < tn_count(t) && scope_ok(s);) {
        array_slab slab = array_slab_at(s, t, dtype, done, ARRAY_SLAB);
        if (!slab.data) return;
        void *swapped = big_endian ? scope_scratch(s, slab.bytes, 1) : NULL;
        if (swapped) swap_bytes(memcpy(swapped, slab.data, slab.bytes), slab.count, dtype);
        sink_write(s, out, swapped ? swapped : slab.data, slab.bytes);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        done += slab.count;
        progress_report(progress, done, tn_count(t));
    }
    tn_scope_tidy(s, start, TN_KEEP_NOTHING);
}
