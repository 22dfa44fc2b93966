/* Rows for the entries of lists and signatures. */
#include "support/cases.h"

#include <string.h>

static tn_tensor *appended(tn_tensor *const *in) {
    static const char *const names[] = {"a", "b", NULL, "c", "d", "e", "f", "g", "h", "i", "j"};
    tn_list *list = tn_list_new(s);
    for (size_t i = 0; i < LENGTH(names); i++)
        tn_list_append(s, list, names[i], in[0]);
    return FACTS((int64_t)tn_list_count(list), tn_list_find(list, "j"), tn_list_name(list, 0) != NULL);
}

static tn_tensor *addresses(tn_tensor *const *in) {
    tn_list *list = TN_LIST(s, {"a", tn_copy(s, tn_to_device(s, tn_detach(s, in[0]), TN_CPU))});
    const void *to_read = NULL;
    void *to_write = NULL;
    size_t bytes = 0;
    tn_list_data(s, list, &to_read, &bytes, 1);
    tn_list_data_mut(s, list, &to_write, &bytes, 1);
    return FACTS(to_read == to_write, (int64_t)bytes);
}

static tn_tensor *checked(tn_tensor *const *in) {
    const tn_signature_entry entries[] = {
        {.name = "a",
         .dtype = tn_dtype_of(in[0]),
         .shape = TN_SHAPE(TN_ANY_SIZE, 3),
         .symbols = (const char *[]){"n", NULL}},
        {.name = "b",
         .dtype = tn_dtype_of(in[1]),
         .shape = TN_SHAPE(TN_ANY_SIZE),
         .symbols = (const char *[]){"n"}},
    };
    tn_signature *signature = tn_signature_of(s, entries, LENGTH(entries));
    tn_signature_check(s, signature, TN_LIST(s, {"a", in[0]}, {"b", in[1]}));
    return FACTS((int64_t)tn_signature_count(signature), tn_signature_find(signature, "b"),
                 tn_signature_at(signature, 1) != NULL, (int64_t)strlen(tn_signature_text(signature)));
}

RUN(first, tn_list_at(s, TN_LIST(s, {NULL, in[0]}), 0))
RUN(by_name, tn_list_get(s, TN_LIST(s, {"a", in[0]}), "a"))
RUN(by_place, tn_list_at(s, TN_LIST(s, {"a", tn_int(s, 1)}, {"b", in[0]}), 1))
RUN(moved, tn_list_at(s, tn_list_to_device(s, TN_LIST(s, {"a", in[0]}), TN_CPU), 0))
RUN(zeros, tn_list_at(s,
                      tn_signature_zeros(s, tn_signature_parse(s, "ids: i64[batch, 3], \"a b\": f32[]"),
                                         TN_LIST(s, {"batch", tn_int(s, 2)})),
                      0))

CASES(entries) = {
    ROW(list_of, first, INPUT(2)),
    ROW(list_at, by_place, INPUT(2, 3)),
    ROW(list_get, by_name, INPUT(2, 3)),
    ROW(list_to_device, moved, INPUT(2, 3)),
    CONSTANT_ROW(list_new, "takes no tensor", appended, INPUT(2)),
    CONSTANT_ROW(list_data, "gives no tensor", addresses, INPUT(2)),
    CONSTANT_ROW(signature_check, "gives no tensor", checked, INPUT(2, 3), INPUT(2)),
    CONSTANT_ROW(signature_zeros, "it makes constants", zeros, INPUT(1)),
    {0},
};
