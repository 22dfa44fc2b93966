/* tenon diff: where two files differ. */
#include "command.h"

#include <math.h>

/* Some of a vector's elements, in the widest dtype of their kind. */
typedef struct {
    tn_dtype dtype;
    const void *data;
} wide_piece;

static wide_piece widen(tn_scope *s, tn_tensor *piece) {
    tn_dtype dtype = tn_dtype_kind(tn_dtype_of(piece)) == TN_KIND_FLOAT ? TN_F64 : TN_I64;
    if (tn_dtype_of(piece) == TN_U64) dtype = TN_U64;
    if (tn_dtype_kind(tn_dtype_of(piece)) == TN_KIND_COMPLEX) dtype = TN_C128;
    return (wide_piece){dtype, tn_data(s, tn_contiguous(s, tn_astype(s, piece, dtype)), dtype)};
}

/* A double would take large integers that differ for equal. */
static long double element(wide_piece piece, int64_t i) {
    if (piece.dtype == TN_C128) return ((const double *)piece.data)[2 * i];
    if (piece.dtype == TN_F64) return ((const double *)piece.data)[i];
    if (piece.dtype == TN_I64) return (long double)((const int64_t *)piece.data)[i];
    return (long double)((const uint64_t *)piece.data)[i];
}

static long double imaginary_part(wide_piece piece, int64_t i) {
    return piece.dtype == TN_C128 ? ((const double *)piece.data)[2 * i + 1] : 0;
}

static long double distance(long double x, long double y) {
    if (x == y || (isnan(x) && isnan(y))) return 0;
    return isfinite(x) && isfinite(y) ? fabsl(x - y) : INFINITY;
}

typedef struct {
    int64_t count, worst; /* how many differ, and the place of the one that does most */
    long double gap;
} differences;

static differences compare_values(tn_scope *s, const request *r, tn_tensor *a, tn_tensor *b) {
    differences found = {0};
    tn_mark mark = tn_scope_mark(s);
    for (int64_t first = 0; first < tn_count(a); first += PIECE) {
        wide_piece left = widen(s, piece_at(s, a, first)), right = widen(s, piece_at(s, b, first));
        if (!left.data || !right.data) break;
        for (int64_t i = 0, count = tn_count(a) - first; i < count && i < PIECE; i++) {
            long double y = element(right, i), up = imaginary_part(right, i);
            long double gap = distance(element(left, i), y), rise = distance(imaginary_part(left, i), up);
            if (rise != 0) gap = hypotl(gap, rise);
            if (gap == 0) continue;
            long double size = up != 0 ? hypotl(y, up) : fabsl(y);
            if (isfinite(gap) && gap <= r->atol + (isfinite(size) ? r->rtol * size : 0)) continue;
            found.count++;
            if (gap > found.gap) found = (differences){found.count, first + i, gap};
        }
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return found;
}

static label index_label(tn_scope *s, array a, int64_t flat) {
    if (a.sparse)
        return ints_label(
            TN_INTS(tn_item_int(s, tn_select(s, tn_sparse_row_indices(s, a.sparse), 0, flat)),
                    tn_item_int(s, tn_select(s, tn_sparse_column_indices(s, a.sparse), 0, flat))));
    tn_ints shape = tn_shape(a.dense);
    int64_t index[TN_MAX_RANK];
    for (size_t axis = shape.count; axis-- > 0; flat /= shape.values[axis])
        index[axis] = flat % shape.values[axis];
    return ints_label((tn_ints){index, shape.count});
}

static label label_at(tn_scope *s, tn_tensor *values, int64_t flat) {
    return value_label(s, tn_select(s, piece_at(s, values, flat), 0, 0));
}

static void print_heading(const char *name) {
    print_name(name);
    if (*name) fputs(": ", stdout);
}

/* The text formats keep a vector or a scalar as one column. */
static array as_stored_in(tn_scope *s, array a, const input *other, array counterpart) {
    bool text = is_table(tn_file_format_of(other->file)) || tn_file_format_of(other->file) == TN_FILE_MTX;
    bool column = text && array_shape(counterpart).count == 2 && array_shape(counterpart).values[1] == 1;
    if (a.dense && tn_rank(a.dense) < 2 && column)
        a.dense = tn_reshape(s, tn_dequantize(s, a.dense), TN_SHAPE(tn_count(a.dense), 1));
    return a;
}

/* Returns whether they differ. */
static bool compare_arrays(tn_scope *s, const request *r, const char *name, array a, array b) {
    if (tn_error(s)) return false;
    if (!same_shape(a, b)) {
        print_heading(name);
        printf("the shapes differ: %s and %s\n", ints_label(array_shape(a)).text,
               ints_label(array_shape(b)).text);
        return true;
    }
    if (a.sparse && b.sparse) {
        a.sparse = sparse_on_union(s, a.sparse, b.sparse);
        b.sparse = sparse_on_union(s, b.sparse, a.sparse);
    } else {
        a = (array){.dense = array_dense(s, a)};
        b = (array){.dense = array_dense(s, b)};
    }
    tn_tensor *left = array_values(s, a), *right = array_values(s, b);
    differences found = compare_values(s, r, left, right);
    if (!found.count || tn_error(s)) return false;
    print_heading(name);
    printf("%" PRId64 " of %" PRId64 "%s differ; most at %s: %s and %s, %Lg apart\n", found.count,
           tn_count(left), a.sparse ? " stored" : "", index_label(s, a, found.worst).text,
           label_at(s, left, found.worst).text, label_at(s, right, found.worst).text, found.gap);
    return true;
}

static bool compare_members(tn_scope *s, const request *r, const input *a, size_t i, const input *b,
                            size_t k) {
    tn_mark mark = tn_scope_mark(s);
    array left = input_read(s, a, i), right = input_read(s, b, k);
    bool differ = !input_skipped(s, left.dense || left.sparse ? b : a) &&
                  compare_arrays(s, r, a->count > 1 || b->count > 1 ? input_name(a, i) : "",
                                 as_stored_in(s, left, b, right), as_stored_in(s, right, a, left));
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    return differ;
}

/* Returns whether that counts as a difference. */
static bool print_lone_member(tn_scope *s, const input *in, size_t index) {
    tn_mark mark = tn_scope_mark(s);
    if (in->skip_unsupported) input_read(s, in, index);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    if (input_skipped(s, in) || tn_error(s)) return false;
    print_heading(*input_name(in, index) ? input_name(in, index) : "the tensor with no name");
    fputs("only in ", stdout);
    print_name(in->path);
    putchar('\n');
    return true;
}

static int run(tn_scope *s, const request *r) {
    tn_load_options load = r->load;
    const char *name = load.member = r->count == 3 ? r->operands[2] : NULL;
    input a = input_open(s, r->operands[0], &load), b = input_open(s, r->operands[1], &load);
    if (tn_error(s)) return TROUBLE;
    a.keep_encoded = b.keep_encoded = true;
    if (name) {
        if (!*input_name(&a, 0) && !*input_name(&b, 0))
            tn_fail(s, TN_ERR_ARGUMENT, "diff compares two files, and neither has a tensor named '%s'", name);
        array left = input_read_named(s, &a, *input_name(&a, 0) ? name : NULL);
        array right = input_read_named(s, &b, *input_name(&b, 0) ? name : NULL);
        return compare_arrays(s, r, "", as_stored_in(s, left, &b, right), as_stored_in(s, right, &a, left))
                   ? DIFFERENT
                   : FINE;
    }
    if (a.count == 1 && b.count == 1) return compare_members(s, r, &a, 0, &b, 0) ? DIFFERENT : FINE;
    bool differ = false;
    for (size_t i = 0; i < a.count; i++) {
        int64_t k = input_find(&b, input_name(&a, i));
        differ |= k < 0 ? print_lone_member(s, &a, i) : compare_members(s, r, &a, i, &b, (size_t)k);
    }
    for (size_t k = 0; k < b.count; k++)
        if (input_find(&a, input_name(&b, k)) < 0) differ |= print_lone_member(s, &b, k);
    return differ ? DIFFERENT : FINE;
}

const command diff_command = {
    .name = "diff",
    .operands = "A B [NAME]",
    .summary = "Compare the values in two files, of any formats.",
    .fewest = 2,
    .most = 3,
    .options = "rak",
    .details = "Tensors are paired by name, unless each file has only one. Two elements agree if\n"
               "|a - b| <= atol + rtol * |b|, or if both are NaN; dtypes need not match. The exit\n"
               "status is 0 if all agree, 1 if some differ, and 2 on an error.\n",
    .examples = "  tenon diff expected.npz actual.safetensors --rtol 1e-5 --atol 1e-8\n  tenon diff "
                "outputs.npz logits.npy logits\n",
    .run = run,
};
