/* The input is the text of a signature. */
#include "fuzz/fuzz.h"

static void assert_same_name(const char *got, const char *expected) {
    assert_string_equal(got ? got : "", expected ? expected : "");
}

static void assert_same_entries(tn_signature *got, tn_signature *expected) {
    assert_ok();
    assert_int_equal(tn_signature_count(got), tn_signature_count(expected));
    for (size_t i = 0; i < tn_signature_count(expected); i++) {
        const tn_signature_entry *a = tn_signature_at(got, i), *b = tn_signature_at(expected, i);
        assert_same_name(a->name, b->name);
        assert_int_equal(a->dtype, b->dtype);
        assert_int_equal(a->shape.count, b->shape.count);
        for (size_t axis = 0; axis < b->shape.count; axis++) {
            assert_int_equal(a->shape.values[axis], b->shape.values[axis]);
            assert_same_name(a->symbols[axis], b->symbols[axis]);
        }
    }
}

void fuzz(tn_scope *capped, bytes input) {
    tn_signature *parsed = tn_signature_parse(capped, as_text(input));
    if (refused(capped, "signature_parse: ")) return;
    const char *text = tn_signature_text(parsed);
    for (const char *c = text; *c; c++)
        assert_true((unsigned char)*c >= ' ' && *c != '\x7f');
    assert_same_entries(tn_signature_parse(s, text), parsed);

    tn_list *zeros = tn_signature_zeros(capped, parsed, TN_LIST(s, {"n", tn_int(s, 3)}, {"m", tn_int(s, 0)}));
    if (!refused(capped, "signature_zeros: ")) tn_signature_check(s, parsed, zeros);
}

void make_seeds(void) {
    add_seed(BYTES("f32[1, 2], u8[?, 256]"));
    for (tn_dtype dtype = TN_BOOL; dtype <= LAST_DTYPE; dtype++) {
        const char *text = tn_signature_text(tn_list_signature(s, TN_LIST(s, {"a", small_tensor(dtype)})));
        add_seed((bytes){text, strlen(text)});
    }
    add_seed(BYTES("ids: i64[n, m], layer.0.scale: bf16[], mask: bool[n,n]"));
    add_seed(BYTES("\"a \\\"b\\\" \\\\ \\x0a \xc3\xa9\": f16[\"two words\", 9223372036854775807, 0]"));
}
