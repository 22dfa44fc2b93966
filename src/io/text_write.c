/* Writing lines of numbers. */
#include "base/number.h"
#include "io/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <tenon/view.h>

array_slab text_slab_at(tn_scope *s, tn_tensor *t, tn_dtype dtype, int64_t first) {
    if (tn_dtype_kind(dtype) == TN_KIND_COMPLEX)
        tn_fail(s, TN_ERR_DTYPE, "only a dense .mtx holds complex numbers as text; or save as .npy");
    array_slab slab = array_slab_at(s, t, dtype, first, TEXT_SLAB);
    tn_tensor *narrow = tn_borrow(s, dtype, TN_SHAPE(slab.count), slab.data, slab.bytes);
    return array_slab_at(s, narrow, text_wide_dtype(dtype), 0, TEXT_SLAB);
}

char *text_put_number(char *out, tn_dtype wide, text_number value, char after) {
    int length;
    if (wide == TN_I64) {
        length = snprintf(out, TEXT_NUMBER_ROOM, "%" PRId64, value.i64);
    } else if (wide == TN_U64) {
        length = snprintf(out, TEXT_NUMBER_ROOM, "%" PRIu64, value.u64);
    } else {
        double real = isnan(value.f64) ? NAN : value.f64;
        length = number_format(out, TEXT_NUMBER_ROOM, "%.15g", real);
        if (number_parse(out, NULL) != real) length = number_format(out, TEXT_NUMBER_ROOM, "%.17g", real);
        if (!out[strspn(out, "-0123456789")]) length += snprintf(out + length, sizeof ".0", ".0");
    }
    out[length] = after;
    return out + length + 1;
}

tn_tensor *text_as_matrix(tn_scope *s, tn_tensor *t) {
    if (tn_rank(t) > 2)
        tn_fail(s, TN_ERR_SHAPE, "the format holds a matrix, and the tensor has %d axes; save as .npy",
                tn_rank(t));
    return tn_reshape(s, t, tn_rank(t) == 2 ? tn_shape(t) : TN_SHAPE(tn_count(t), 1));
}

void text_write_table(tn_scope *s, sink *out, tn_tensor *t, int64_t width, char separator,
                      const tn_save_options *options) {
    tn_dtype dtype = convert_dtype(t, options->dtype), wide = text_wide_dtype(dtype);
    char *text = scope_scratch(s, TEXT_SLAB, TEXT_NUMBER_ROOM);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t done = 0; done < tn_count(t) && scope_poll(s);) {
        array_slab slab = text_slab_at(s, t, dtype, done);
        char *end = text;
        for (int64_t i = 0; i < slab.count; i++)
            end = text_put_number(end, wide, ((const text_number *)slab.data)[i],
                                  (char)(++done % width ? separator : '\n'));
        sink_write(s, out, text, (size_t)(end - text));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        progress_report(&options->progress, done, tn_count(t));
    }
}
