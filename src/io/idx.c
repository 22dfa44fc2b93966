/* IDX, the format of MNIST: two zeros, a type, a rank, the sizes and the elements, all big-endian. */
#include "base/arithmetic.h"
#include "io/array.h"

#include <inttypes.h>

static const tn_dtype dtypes[] = {
    [0x08] = TN_U8, [0x09] = TN_I8, [0x0b] = TN_I16, [0x0c] = TN_I32, [0x0d] = TN_F32, [0x0e] = TN_F64,
};

typedef struct {
    uint16_t zero;
    uint8_t type, rank;
} idx_header;

static tn_tensor *read_file(tn_scope *s, tn_file *file, size_t index, bool outline) {
    (void)index;
    source *in = source_open(s, file);
    idx_header header;
    if (!in || !source_read(s, in, &header, sizeof header, "the header")) return NULL;
    array_layout layout = {.dtype = header.type < COUNT_OF(dtypes) ? dtypes[header.type] : 0,
                           .big_endian = true};
    if (header.zero || !layout.dtype)
        tn_fail(s, TN_ERR_FORMAT, "not an IDX file: it does not start with two zeros and a known type");
    uint32_t size;
    while (layout.rank < header.rank && source_read(s, in, &size, sizeof size, "the header"))
        array_add_axis(s, &layout, __builtin_bswap32(size));
    tn_tensor *t = array_read(s, in, &layout, outline);
    if (!outline) source_require_end(s, in);
    return t;
}

static void write_file(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    tn_tensor *t = tn_list_at(s, tensors, 0);
    tn_dtype dtype = convert_dtype(t, options->dtype);
    idx_header header = {.rank = (uint8_t)tn_rank(t)};
    while (header.type < COUNT_OF(dtypes) && dtypes[header.type] != dtype)
        header.type++;
    if (header.type == COUNT_OF(dtypes))
        tn_fail(s, TN_ERR_DTYPE, "IDX has no %s; set the option 'dtype' to u8, i8, i16, i32, f32 or f64",
                tn_dtype_name(dtype));
    uint32_t sizes[TN_MAX_RANK];
    for (int axis = 0; axis < header.rank; axis++) {
        int64_t size = tn_shape(t).values[axis];
        if (size > UINT32_MAX) tn_fail(s, TN_ERR_LIMIT, "IDX cannot hold an axis of %" PRId64, size);
        sizes[axis] = __builtin_bswap32((uint32_t)size);
    }
    sink_write(s, out, &header, sizeof header);
    sink_write(s, out, sizes, header.rank * sizeof *sizes);
    array_write(s, out, t, dtype, true, &options->progress);
}

const file_format idx_format = {
    .name = "IDX",
    .suffixes = (const char *const[]){".idx", "-ubyte", NULL},
    .read = read_file,
    .write = write_file,
};
