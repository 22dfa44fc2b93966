/* Every public function with empty, rank-0, rank-32, encoded, complex and 8-bit operands: a result with a
 * gradient, or a reason. */
#include "faults/watch.h"
#include "support/faults.h"
#include "support/system.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

enum { MEMORY_CAP = 4 << 20, MOST_CALLS_UNASKED = 2, NARROW = 5 };
static const int64_t VAST = TEST_HAS_64_BITS ? 1LL << 40 : 1 << 20;

typedef enum {
    RANK_0,
    EMPTY_VECTOR,
    ONES_TO_RANK_32,
    ONES_BEFORE,
    ONES_AFTER,
    EMPTY_AT_RANK_32,
    FIRST_AXIS_EMPTY,
    SECOND_AXIS_EMPTY,
    LAST_AXIS_EMPTY,
    /* These keep their own shape. */
    ENCODED,
    OF_C64,
    OF_C128,
    OF_FLOAT8,
    /* These have a long axis beside the empty one. */
    NO_ROWS,
    NO_COLUMNS,
    EMPTY_THEN_LONG,
    LONG_THEN_EMPTY,
    FORM_COUNT
} form;

/* One way to spoil a call. */
typedef struct {
    size_t target; /* the argument to change, or their count for all the handles */
    form form;
    int64_t length; /* of a long axis */
    bool recorded;
    tn_list *variables;
    int64_t sizes[TN_MAX_RANK];
} trial;

static bool swept[MOST_FUNCTIONS];
static long trials, failures;

static tn_ints filled_to_rank_32(trial *t, tn_ints like, size_t start) {
    for (size_t axis = 0; axis < TN_MAX_RANK; axis++)
        t->sizes[axis] = axis >= start && axis - start < like.count ? like.values[axis - start] : 1;
    return (tn_ints){t->sizes, TN_MAX_RANK};
}

/* A shape of the trial's form, which may keep some of `like`. Valid until the next. */
static tn_ints odd_shape(trial *t, tn_ints like) {
    if (like.count > TN_MAX_RANK || t->form == ONES_TO_RANK_32) like = TN_SCALAR;
    tn_ints full = filled_to_rank_32(t, like, t->form == ONES_BEFORE ? TN_MAX_RANK - like.count : 0);
    size_t rank = t->form == NO_ROWS || t->form == NO_COLUMNS || like.count < 2 ? 2 : like.count;
    int64_t *first = t->sizes, *last = first + rank - 1;
    switch (t->form) {
    case RANK_0: return TN_SCALAR;
    case EMPTY_VECTOR: *first = 0, rank = 1; break;
    case EMPTY_AT_RANK_32: first[TN_MAX_RANK / 2] = 0; return full;
    case FIRST_AXIS_EMPTY: *first = 0; break;
    case SECOND_AXIS_EMPTY: first[1] = 0; break;
    case LAST_AXIS_EMPTY: *last = 0; break;
    case NO_ROWS:
    case EMPTY_THEN_LONG: *first = 0, *last = t->length; break;
    case NO_COLUMNS:
    case LONG_THEN_EMPTY: *first = t->length, *last = 0; break;
    default: return full;
    }
    return (tn_ints){t->sizes, rank};
}

/* Floats are ones, and the rest zeros, which are good as indices. */
static tn_tensor *odd_tensor(trial *t, const tn_tensor *like) {
    tn_dtype dtype = tn_dtype_of(like);
    if (t->form == ENCODED) {
        tn_tensor *ones =
            tn_ones(s, dtype == TN_BF16 ? dtype : TN_F32, tn_rank(like) ? tn_shape(like) : TN_SHAPE(1));
        return tn_pack(s, ones);
    }
    static const tn_dtype others[FORM_COUNT] = {
        [OF_C64] = TN_C64, [OF_C128] = TN_C128, [OF_FLOAT8] = TN_F8_E4M3};
    if (others[t->form]) return tn_ones(s, others[t->form], tn_shape(like));
    return (tn_dtype_kind(dtype) >= TN_KIND_FLOAT ? tn_ones : tn_zeros)(s, dtype,
                                                                        odd_shape(t, tn_shape(like)));
}

static tn_list *odd_list(trial *t, tn_list *like) {
    tn_list *list = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(like) && t->form != SECOND_AXIS_EMPTY; i++)
        tn_list_append(s, list, tn_list_name(like, i), odd_tensor(t, tn_list_at(s, like, i)));
    return list;
}

/* A matrix with no entries: of an odd shape if that has two axes, and else of its own. */
static tn_sparse *odd_matrix(trial *t, tn_sparse *like) {
    tn_tensor *none = tn_zeros(s, TN_I64, TN_SHAPE(0)), *values = tn_sparse_values(s, like);
    if (t->form == RANK_0) /* or with its entries, and no channels */
        return tn_sparse_with_values(s, like,
                                     tn_zeros(s, tn_dtype_of(values), TN_SHAPE(tn_sparse_count(like), 0)));
    tn_ints shape = odd_shape(t, tn_sparse_shape(like));
    if (t->form == EMPTY_AT_RANK_32) shape = (tn_ints){memset(t->sizes, 0, sizeof t->sizes), 2};
    return tn_sparse_from_coo(s, shape.count == 2 ? shape : tn_sparse_shape(like), none, none,
                              tn_slice(s, tn_detach(s, values), 0, 0, 0, 1));
}

static tn_tensor *as_variable(trial *t, tn_tensor *x) {
    tn_dtype dtype = tn_dtype_of(x);
    if (!t->recorded || tn_dtype_kind(dtype) < TN_KIND_FLOAT || tn_dtype_size(dtype) == 1 ||
        tn_encoding_of(x))
        return x;
    x = tn_variable(s, x);
    tn_list_append(s, t->variables, NULL, x);
    return x;
}

static bool is_operand(const argument *a) {
    return argument_is(a, "tn_tensor *") || argument_is(a, "tn_list *") || argument_is(a, "tn_sparse *") ||
           argument_is(a, "tn_ints");
}

static void spoil(trial *t, const argument *a, bool odd, bool alone) {
    if (argument_is(a, "tn_ints")) {
        if (alone) *(tn_ints *)a->place = odd_shape(t, *(tn_ints *)a->place);
        return;
    }
    void *handle = is_operand(a) ? argument_pointer(a) : NULL;
    if (!handle) return;
    if (argument_is(a, "tn_tensor *")) handle = as_variable(t, odd ? odd_tensor(t, handle) : handle);
    if (argument_is(a, "tn_list *") && odd) handle = odd_list(t, handle);
    if (argument_is(a, "tn_sparse *")) {
        handle = odd ? odd_matrix(t, handle) : handle;
        handle = tn_sparse_with_values(s, handle, as_variable(t, tn_sparse_values(s, handle)));
    }
    argument_set(a, handle);
}

/* The tensor that a call gave, or one that stands for it. */
static tn_tensor *tensor_in(const argument *result) {
    void *handle = strchr(result->type, '*') ? argument_pointer(result) : NULL;
    if (!handle) return NULL;
    if (argument_is(result, "tn_sparse *")) return tn_sparse_values(s, handle);
    if (argument_is(result, "tn_list *")) return tn_list_count(handle) ? tn_list_at(s, handle, 0) : NULL;
    if (argument_is(result, "struct DLManagedTensorVersioned *")) return tn_from_dlpack(s, handle);
    if (argument_is(result, "struct DLManagedTensor *")) return tn_from_dlpack_legacy(s, handle);
    return argument_is(result, "tn_tensor *") ? handle : NULL;
}

static void complain(const public_call *call, const trial *t, const char *complaint) {
    print_error("%s, with form %d and length %lld for %s: %s: %s\n", call_name(call), t->form,
                (long long)t->length,
                t->target < call->count ? call->arguments[t->target].name : "every operand", complaint,
                tn_error_message(s));
    failures++;
}

/* Reads a result, so that a sanitizer sees it, and takes its gradient. */
static void use_result(const public_call *call, const trial *t, tn_tensor *result) {
    if (!result || tn_bytes(result) > MEMORY_CAP / 8) return;
    if (!tn_copy(s, tn_dequantize(s, result))) complain(call, t, "the result cannot be read");
    if (tn_error(s) || !tn_is_recorded(result) || !t->recorded) return;
    if (strcmp(call_name(call), "with_gradient") == 0)
        return; /* whose rule is the row's, for its own shapes */
    const tn_grad_options *options =
        TN_OPTIONS(tn_grad_options, .gradient = tn_ones_like(s, result), .keep_records = true);
    /* A new variable is cut off from the tensor that it was made of. */
    tn_list *variables = strcmp(call_name(call), "variable") ? t->variables : TN_LIST(s, {"result", result});
    if (!tn_grad(s, result, variables, options)) complain(call, t, "the gradient fails");
}

typedef enum { REFUSED, OUT_OF_MEMORY, EMPTY_RESULT, OTHER_RESULT } verdict;

static verdict judge(public_call *call, const trial *t) {
    call->make(call->frame);
    trials++;
    bool gives_pointer = strchr(call->result.type, '*') && call_scope(call);
    if (gives_pointer && !argument_pointer(&call->result) == !tn_error(s))
        complain(call, t, "the result and the status disagree");
    if (argument_is(&call->result, "tn_status") && *(tn_status *)call->result.place != tn_error(s))
        complain(call, t, "the result is not the status");
    if (tn_error(s)) return tn_error(s) == TN_ERR_MEMORY ? OUT_OF_MEMORY : REFUSED;
    tn_tensor *result = tensor_in(&call->result);
    use_result(call, t, result);
    bool is_dense = argument_is(&call->result, "tn_tensor *");
    return is_dense && tn_count(result) == 0 ? EMPTY_RESULT : OTHER_RESULT;
}

/* In a scope of its own, and leaves the call's arguments as they were. */
static verdict try_once(public_call *call, trial t, verdict when_narrow) {
    tn_ints saved[MOST_ARGUMENTS]; /* the largest kind of operand */
    for (size_t i = 0; i < call->count; i++)
        if (is_operand(&call->arguments[i]))
            memcpy(&saved[i], call->arguments[i].place, call->arguments[i].size);
    tn_scope *outer = s;
    s = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = MEMORY_CAP, .allocator = ledger));
    void *original, *own_scope = call_scope(call) ? argument_set(call_scope(call), s) : NULL;
    argument *lent = call_lend_stand_in(call, &original);

    t.variables = tn_list_new(s);
    for (size_t i = 0; i < call->count; i++)
        spoil(&t, &call->arguments[i], t.target == i || t.target == call->count, t.target == i);
    assert_ok();
    verdict v = judge(call, &t);
    if (v == OUT_OF_MEMORY && (t.length != VAST || when_narrow == EMPTY_RESULT))
        complain(call, &t, "it needs memory for elements that there are not");

    tn_scope_free(s);
    s = outer;
    if (lent) argument_set(lent, original);
    if (call_scope(call)) argument_set(call_scope(call), own_scope);
    for (size_t i = 0; i < call->count; i++)
        if (is_operand(&call->arguments[i]))
            memcpy(call->arguments[i].place, &saved[i], call->arguments[i].size);
    return v;
}

static void try_every_form(public_call *call, size_t target, bool recorded) {
    for (form f = 0; f < FORM_COUNT; f++) {
        verdict when_narrow = try_once(call, (trial){target, f, NARROW, recorded, NULL, {0}}, REFUSED);
        if (f >= NO_ROWS) try_once(call, (trial){target, f, VAST, recorded, NULL, {0}}, when_narrow);
    }
}

/* A function is tried in its own rows, and in the first others that call it. */
static void try_odd_operands(const op_case *row, public_call *call) {
    static int unasked[MOST_FUNCTIONS];
    if (strcmp(row->function, call_name(call)) == 0 || unasked[call->function]++ < MOST_CALLS_UNASKED) {
        size_t operands = 0;
        for (size_t i = 0; i <= call->count; i++) {
            if (i < call->count ? !is_operand(&call->arguments[i]) : operands < 2) continue;
            operands++;
            try_every_form(call, i, false);
            if (!row->no_gradient) try_every_form(call, i, true);
        }
        swept[call->function] |= operands > 0;
    }
    call->make(call->frame);
}

TEST(odd_operands_give_a_result_with_a_gradient_or_an_error) {
    /* A text file has a line for each row, even an empty one. */
#if TEST_HAS_SIGNALS
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MEMORY_CAP, MEMORY_CAP}), 0);
#endif
    tn_scope *outer = s;
    for (size_t i = 0; case_at(i); i++) {
        const op_case *row = case_at(i);
        tn_tensor *in[CASE_INPUTS];
        s = ledger_scope();
        case_inputs(row, i % 2 ? TN_F32 : TN_F64, in);
        run_watched(row, in, try_odd_operands); /* which may fail, since the trials write and save */
        tn_scope_free(s);
        s = outer;
        if (ledger_bytes()) fail_msg("%s: %ld bytes are left", row->function, ledger_bytes());
    }
    size_t functions = 0;
    for (size_t i = 0; public_functions[i]; i++)
        functions += swept[i];
    print_message("figure: %ld calls with odd operands, of the %zu functions that take any\n", trials,
                  functions);
    assert_int_equal(failures, 0);
}

RUN_TESTS(CASE(odd_operands_give_a_result_with_a_gradient_or_an_error))
