/*
 * The input is a program for a machine whose registers hold tensors and sparse matrices. Each step that only
 * reads is run again on plain copies of its operands, and must end the same way.
 */
#include "fuzz/fuzz.h"

enum {
    TENSORS = 8,
    MATRICES = 3,
    MARKS = 3,
    RUN = 4,
    MOST_ELEMENTS = 1200,
    MOST_STEPS = 40,
    STEP_BYTES = 24
};

typedef struct {
    tn_scope *scope;
    tn_tensor *tensors[TENSORS];
    tn_sparse *matrices[MATRICES];
    tn_mark marks[MARKS];
} machine;

/* Every step has all of these, and uses those it needs. */
typedef struct {
    int target;
    tn_tensor *x, *y, *z;
    tn_sparse *a, *b;
    int64_t i, j, k;
    int axis;
    bool flag;
    tn_axes_mode mode;
    tn_dtype dtype;
    tn_ints sizes, axes;
    tn_index_items items;
} arguments;

static int64_t choose_integer(bytes *input) {
    static const int64_t rare[] = {
        -1,        -1,       -2, -3, 5, 8, 17, 33, 70, INT32_MAX, INT64_C(1) << 32, INT64_C(1) << 59,
        INT64_MAX, INT64_MIN};
    int choice = choose(input, 256);
    return choice < 192 ? (choice + 1) % 4 : rare[choice % LENGTH(rare)];
}

static arguments choose_arguments(const machine *m, bytes *input) {
    arguments o = {.target = choose(input, 256)};
    o.x = m->tensors[choose(input, TENSORS)];
    o.y = m->tensors[choose(input, TENSORS)];
    o.z = m->tensors[choose(input, TENSORS)];
    int matrices = choose(input, MATRICES * MATRICES), flags = choose(input, 4);
    o.a = m->matrices[matrices % MATRICES];
    o.b = m->matrices[matrices / MATRICES];
    o.flag = flags & 1;
    o.mode = flags & 2 ? TN_KEEP_AXES : TN_DROP_AXES;
    o.i = choose_integer(input);
    o.j = choose_integer(input);
    o.k = choose_integer(input);
    o.axis = choose(input, 5) - 2;
    o.dtype = (tn_dtype)(TN_BOOL + choose(input, LAST_DTYPE));

    int64_t *integers = test_memory(2 * RUN, sizeof *integers);
    for (int i = 0; i < 2 * RUN; i++)
        integers[i] = choose_integer(input);
    o.sizes = (tn_ints){integers, choose(input, RUN + 1)};
    o.axes = (tn_ints){integers + RUN, choose(input, RUN + 1)};
    if (o.axes.count == RUN && o.flag) o.axes = TN_ALL_AXES;

    tn_index_item *items = test_memory(RUN, sizeof *items);
    for (int i = 0, kinds = 0; i < RUN; i++, kinds /= TN_INDEX_BY) {
        if (i % 2 == 0) kinds = choose(input, TN_INDEX_BY * TN_INDEX_BY);
        items[i] = (tn_index_item){.kind = (tn_index_kind)(TN_INDEX_AT + kinds % TN_INDEX_BY),
                                   .start = integers[i],
                                   .stop = integers[RUN + i],
                                   .step = o.k,
                                   .tensor = i % 2 ? o.z : o.y};
    }
    o.items = (tn_index_items){items, o.sizes.count};
    return o;
}

/* A scalar stays as it is, since it may be weak. */
static tn_tensor *plain(tn_tensor *t) {
    if (!tn_rank(t) || !tn_count(t)) return t;
    return tn_dtype_of(t) <= TN_F64 ? laid_out(t, CONTIGUOUS) : tn_copy(s, t);
}

/* With a new pattern, for which nothing has been cached. */
static tn_sparse *plain_matrix(tn_sparse *a) {
    return tn_sparse_from_coo(s, tn_sparse_shape(a), tn_sparse_row_indices(s, a),
                              tn_sparse_column_indices(s, a), plain(tn_sparse_values(s, a)));
}

static tn_generator *seeded(tn_scope *c, arguments o) {
    return tn_generator_new(c, (uint64_t)o.target, 0);
}

#define STEP(name, kind, call)                           \
    static void *step_##name(tn_scope *c, arguments o) { \
        return call;                                     \
    }
#include "operations.def"
#undef STEP

enum { DENSE = 0, SPARSE = 1, SUMMED = 2 };

typedef struct {
    void *(*run)(tn_scope *c, arguments o);
    int kind;
    const char *call;
} reading_step;

static const reading_step readings[] = {
#define STEP(name, kind, call) {step_##name, kind, #call},
#include "operations.def"
};

/* Whether sums and products of its elements come out alike in any order. */
static bool is_tame(tn_tensor *t) {
    t = comparable(t);
    const number *values = values_of(t);
    number product = 1;
    for (int64_t i = 0; i < tn_count(t); i++) {
        if (!(fabsl(values[i]) <= 8) || values[i] != rintl(values[i])) return false;
        product *= fmaxl(fabsl(values[i]), 1);
    }
    return product < 1e300;
}

static void compare(tn_tensor *got, tn_tensor *expected, int kind, arguments o) {
    if (!(kind & SUMMED) || tn_dtype_kind(tn_dtype_of(got)) < TN_KIND_FLOAT)
        assert_alike(got, expected, 0);
    else if (is_tame(o.x) && is_tame(o.y) && is_tame(o.z) && is_tame(tn_sparse_values(s, o.a)) &&
             is_tame(tn_sparse_values(s, o.b)))
        assert_alike(got, expected, 0.02);
}

/* Copies only the operands that the step's call names. */
static arguments plain_arguments(arguments o, const char *call) {
    if (strstr(call, "o.x")) o.x = plain(o.x);
    if (strstr(call, "o.y")) o.y = plain(o.y);
    if (strstr(call, "o.z")) o.z = plain(o.z);
    if (strstr(call, "o.a,") || strstr(call, "o.a)")) o.a = plain_matrix(o.a);
    if (strstr(call, "o.b")) o.b = plain_matrix(o.b);
    return o;
}

static void read_step(machine *m, const reading_step *step, arguments o) {
    arguments copies = plain_arguments(o, step->call);
    void *result = step->run(m->scope, o);
    tn_status status = tn_error(m->scope);
    assert_true(!result == refused(m->scope, ": "));
    assert_alike(o.x, copies.x, 0);
    tn_tensor *values = result && step->kind & SPARSE ? tn_sparse_values(s, result) : result;
    if (status == TN_ERR_MEMORY || tn_count(values) > MOST_ELEMENTS) return;
    /* An 8-bit float cannot be recorded, and the copies are not. */
    if (status == TN_ERR_DTYPE && o.dtype >= TN_F8_E4M3 && tn_is_recorded(o.x)) return;

    void *expected = step->run(s, copies);
    assert_int_equal(tn_error(s), status);
    if (refused(s, ": ")) return;
    if (step->kind & SPARSE) {
        assert_same(tn_sparse_row_indices(s, result), tn_sparse_row_indices(s, expected));
        assert_same(tn_sparse_column_indices(s, result), tn_sparse_column_indices(s, expected));
        compare(values, tn_sparse_values(s, expected), step->kind, o);
        m->matrices[o.target % MATRICES] = result;
    } else {
        compare(result, expected, step->kind, o);
        m->tensors[o.target % TENSORS] = result;
    }
}

/* However the operands overlap, a write gives what it would from copies, or changes nothing. */
static void write_step(machine *m, arguments o) {
    tn_tensor *expected = tn_copy(s, o.x), *source = o.flag ? o.z : o.y;
    bool recording = tn_set_recording(m->scope, o.mode == TN_KEEP_AXES);
    tn_tensor *before = tn_copy(s, o.x);
    if (!o.flag) o.items.count = 0;
    tn_index_assign(s, expected, o.items, source);
    bool possible = !refused(s, "index_assign: ");
    if (o.flag)
        tn_index_assign(m->scope, o.x, o.items, source);
    else
        tn_assign(m->scope, o.x, source);
    bool written = !refused(m->scope, "assign: ");
    assert_true(possible || !written);
    assert_alike(o.x, written ? expected : before, 0);
    tn_set_recording(m->scope, recording);
}

static void gradient_step(machine *m, arguments o) {
    tn_list *variables = tn_list_new(s);
    for (int i = 0; i < TENSORS; i++)
        if (tn_is_recorded(m->tensors[i])) tn_list_append(s, variables, NULL, m->tensors[i]);
    tn_tensor *dy = o.mode == TN_KEEP_AXES ? o.y : tn_ones_like(s, o.x);
    tn_list *gradients = tn_grad(m->scope, o.x, variables,
                                 TN_OPTIONS(tn_grad_options, .gradient = dy, .keep_records = o.flag));
    /* The faults of the caller are a wrong `dy`, a write and a second walk. Any other is a rule's own. */
    tn_status status = tn_error(m->scope);
    if (dy != o.y && tn_is_recorded(o.x) && status != TN_ERR_ARGUMENT && status != TN_ERR_MEMORY &&
        status != TN_ERR_LIMIT)
        assert_string_equal(tn_error_message(m->scope), "");
    if (refused(m->scope, "grad: ")) return;
    tn_signature_check(s, tn_list_signature(s, variables), gradients);
    if (o.i == 1) tn_adam_step(m->scope, variables, gradients, tn_list_new(m->scope), 0.5, NULL);
    refused(m->scope, ": ");
}

static tn_sparse *as_integers(tn_sparse *a) {
    return tn_sparse_with_values(s, a, tn_astype(s, tn_sparse_values(s, a), TN_I32));
}

static bool is_small_and_scalar(tn_sparse *a) {
    const int64_t *shape = tn_sparse_shape(a).values;
    return shape[0] < 100 && shape[1] < 100 && tn_rank(tn_sparse_values(s, a)) == 1;
}

/* Integers wrap alike in any order, so sparse arithmetic must give just what dense arithmetic does. */
static void densify_step(machine *m, arguments o) {
    (void)m;
    if (!is_small_and_scalar(o.a) || !is_small_and_scalar(o.b)) return;
    tn_sparse *a = as_integers(o.a), *b = as_integers(o.b);
    tn_tensor *x = tn_sparse_to_dense(s, a), *y = tn_sparse_to_dense(s, b);
    assert_same(tn_sparse_sum(s, tn_sparse_coalesce(s, a), TN_AXES(o.flag)),
                tn_sum(s, x, TN_AXES(o.flag), TN_DROP_AXES));
    if (tn_dim(s, x, 1) == tn_dim(s, y, 0)) {
        assert_same(tn_spmm(s, a, y), tn_matmul(s, x, y));
        assert_same(tn_sparse_to_dense(s, tn_spspmm(s, a, b)), tn_matmul(s, x, y));
    }
    if (tn_dim(s, x, 0) == tn_dim(s, y, 0) && tn_dim(s, x, 1) == tn_dim(s, y, 1)) {
        assert_same(tn_sparse_to_dense(s, tn_sparse_subtract(s, a, b)), tn_subtract(s, x, y));
        assert_same(tn_sparse_to_dense(s, tn_sparse_multiply(s, a, b)), tn_multiply(s, x, y));
    }
}

/* A stale mark is an error that frees nothing. */
static void tidy_step(machine *m, arguments o) {
    const void *keep[TENSORS + MATRICES];
    for (int i = 0; i < TENSORS; i++)
        keep[i] = m->tensors[i];
    for (int i = 0; i < MATRICES; i++)
        keep[TENSORS + i] = m->matrices[i];
    if (o.flag)
        m->marks[o.target % MARKS] = tn_scope_mark(m->scope);
    else
        tn_scope_tidy(m->scope, m->marks[o.target % MARKS], (tn_handles){keep, LENGTH(keep)});
    refused(m->scope, "mark");
}

static void print_step(machine *m, arguments o) {
    char text[64];
    size_t length =
        tn_format(m->scope, o.x, text, sizeof text, TN_OPTIONS(tn_print_options, .max_elements = 9));
    if (!refused(m->scope, "format: "))
        assert_int_equal(strlen(text), length < sizeof text ? length : sizeof text - 1);
}

static machine start(tn_scope *c) {
    machine m = {.scope = c};
    for (int i = 0; i < MARKS; i++)
        m.marks[i] = tn_scope_mark(c);
    tn_generator *g = tn_generator_new(c, 1, 0);
    m.tensors[0] =
        tn_variable(c, tn_astype(c, tn_random_integer(c, g, TN_I8, TN_SHAPE(3, 3), -1, 3), TN_F32));
    m.tensors[1] = tn_variable(c, tn_random_normal(c, g, TN_F64, TN_SHAPE(3), 0, 1));
    m.tensors[2] = tn_variable(c, tn_random_normal(c, g, TN_F16, TN_SHAPE(2, 2, 3, 3), 0, 1));
    m.tensors[3] = tn_random_permutation(c, g, 3);
    m.tensors[4] = tn_random_integer(c, g, TN_U8, TN_SHAPE(3), 0, 2);
    m.tensors[5] = tn_random_integer(c, g, TN_I32, TN_SHAPE(3, 3, 3), -2, 3);
    m.tensors[6] = tn_astype(c, m.tensors[3], TN_BOOL);
    m.tensors[7] = tn_int(c, 2);
    m.matrices[0] = tn_sparse_from_dense(c, m.tensors[0]);
    m.matrices[1] = tn_sparse_from_coo(c, TN_SHAPE(3, 3), m.tensors[4], m.tensors[4], m.tensors[1]);
    m.matrices[2] = tn_sparse_from_dense(c, m.tensors[5]);
    return m;
}

void fuzz(tn_scope *capped, bytes input) {
    static void (*const others[])(machine *, arguments) = {
        write_step,    write_step, write_step, gradient_step, gradient_step,
        gradient_step, tidy_step,  tidy_step,  print_step,    densify_step};
    machine m = start(capped);
    tn_set_recording(s, false);
    tn_mark mark = tn_scope_mark(s);
    for (int count = 0; count < MOST_STEPS && input.length; count++) {
        size_t choice = (size_t)choose(&input, 128);
        arguments o = choose_arguments(&m, &input);
        if (choice < LENGTH(readings))
            read_step(&m, &readings[choice], o);
        else
            others[choice % LENGTH(others)](&m, o);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

void make_seeds(void) {
    enum { SEEDS = 60, BYTES_EACH = 12 * STEP_BYTES };
    for (int seed = 0; seed < SEEDS; seed++) {
        char *program = test_memory(BYTES_EACH, 1);
        for (int i = 0; i < BYTES_EACH; i++)
            program[i] = (char)random_bits();
        add_seed((bytes){program, BYTES_EACH});
    }
}
