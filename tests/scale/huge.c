/* A tensor whose places do not fit 32 bits. It needs 7 GB of memory and 2.2 GB of disk. */
#include "support/testing.h"

#include <unistd.h>

static const int64_t EDGE = 1LL << 31, WIDTH = 1 << 16, COUNT = (1LL << 31) + (3 << 16);

#define MARKED_PLACES VECTOR(TN_I64, 0, EDGE - 1, EDGE, COUNT - 1)

/* Ones, but for 2, 3, 4 and 9 at the marked places. */
static tn_tensor *marked(void) {
    tn_tensor *x = tn_ones(s, TN_U8, TN_SHAPE(COUNT));
    uint8_t *elements = tn_data_mut(s, x, TN_U8);
    assert_ok();
    elements[0] = 2, elements[EDGE - 1] = 3, elements[EDGE] = 4, elements[COUNT - 1] = 9;
    return x;
}

/* Checks with a plain loop that `t` is `scale` * marked() + `shift`. */
static void assert_marked(tn_tensor *t, int scale, int shift) {
    const uint8_t *e = tn_data(s, t, TN_U8), usual = (uint8_t)(scale + shift);
    assert_ok();
    assert_int_equal(tn_count(t), COUNT);
    int64_t others = 0;
    for (int64_t i = 0; i < COUNT; i++)
        others += e[i] != usual;
    assert_int_equal(others, 4);
    assert_true(e[0] == 2 * scale + shift && e[EDGE - 1] == 3 * scale + shift &&
                e[EDGE] == 4 * scale + shift && e[COUNT - 1] == 9 * scale + shift);
}

TEST(element_wise_work_reaches_every_element) {
    tn_tensor *x = marked();
    tn_mark mark = tn_scope_mark(s);
    assert_marked(tn_add(s, x, x), 2, 0);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    assert_marked(tn_eval(s, "where(x > 0, 3*x + 1, 0)", TN_LIST(s, {"x", x})), 3, 1);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    tn_tensor *reversed = tn_copy(s, tn_flip(s, x, TN_ALL_AXES));
    assert_tensor(tn_take(s, reversed, VECTOR(TN_I64, 0, COUNT - 1 - EDGE, EDGE, -1), 0), TN_U8, TN_SHAPE(4),
                  VALUES(9, 4, 1, 2));
}

TEST(reductions_count_and_point_past_32_bits) {
    tn_tensor *x = marked(), *matrix = tn_reshape(s, x, TN_SHAPE(-1, WIDTH));
    assert_int_equal(tn_item_int(s, tn_sum(s, x, TN_ALL_AXES, TN_DROP_AXES)), COUNT + 14);
    assert_int_equal(tn_item_int(s, tn_count_nonzero(s, x, TN_ALL_AXES, TN_DROP_AXES)), COUNT);
    assert_int_equal(tn_item_int(s, tn_argmax(s, x, 0, TN_DROP_AXES)), COUNT - 1);
    tn_tensor *by_row = tn_max(s, matrix, TN_AXES(1), TN_DROP_AXES),
              *by_column = tn_max(s, matrix, TN_AXES(0), TN_DROP_AXES);
    assert_tensor(tn_slice(s, by_row, 0, -4, TN_END, 1), TN_U8, TN_SHAPE(4), VALUES(3, 4, 1, 9));
    assert_tensor(tn_take(s, by_column, VECTOR(TN_I64, 0, 1, -1), 0), TN_U8, TN_SHAPE(3), VALUES(4, 1, 9));
}

TEST(indices_reach_past_32_bits_and_a_take_may_give_as_many) {
    tn_tensor *x = marked();
    tn_mark mark = tn_scope_mark(s);
    assert_tensor(tn_take(s, x, MARKED_PLACES, 0), TN_U8, TN_SHAPE(4), VALUES(2, 3, 4, 9));
    assert_same(tn_list_at(s, tn_nonzero(s, tn_greater(s, x, tn_int(s, 1))), 0), MARKED_PLACES);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    tn_tensor *every_row = tn_arange(s, TN_I32, 0, COUNT / WIDTH, 1);
    assert_marked(tn_take(s, tn_reshape(s, x, TN_SHAPE(-1, WIDTH)), every_row, 0), 1, 0);
}

TEST(each_binary_format_saves_and_loads_it) {
    static const char *const names[] = {
        "huge.npy",
#ifdef TENON_HAVE_LIBZIP
        "huge.npz",
#endif
#ifdef TENON_HAVE_JANSSON
        "huge.safetensors",
#endif
    };
    tn_tensor *x = marked();
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *path = temporary_path(names[i]);
        tn_save_tensor(s, path, x, NULL);
        assert_marked(tn_load_tensor(s, path, NULL), 1, 0);
        if (i == 0) assert_marked(tn_load_tensor(s, path, TN_OPTIONS(tn_load_options, .map = true)), 1, 0);
        unlink(path);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

RUN_TESTS(CASE(element_wise_work_reaches_every_element), CASE(reductions_count_and_point_past_32_bits),
          CASE(indices_reach_past_32_bits_and_a_take_may_give_as_many),
          CASE(each_binary_format_saves_and_loads_it))
