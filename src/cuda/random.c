/* Random numbers, by the same formulas as on the CPU. */
#include "backend/random.h"

#include "cuda/launch.h"

/* As in kernels/random.cu. */
typedef enum { UNIFORM, NORMAL, BOUNDED } distribution;

static void draw(tn_scope *s, distribution kind, tn_tensor *out, philox_place from, int64_t low,
                 uint64_t span) {
    kernel_arguments arguments =
        ARGUMENTS(AT(out->data), INTEGER(out->count), INTEGER(low), INTEGER((int64_t)span));
    arguments.first = &from;
    int64_t per_block = kind == BOUNDED ? 1 : (int64_t)sizeof(philox_block) / dtype_size(out->dtype);
    launch(s, (kernel_name){"random", out->dtype, 0, kind}, divide_up(out->count, per_block), arguments);
}

static void uniform(tn_scope *s, tn_tensor *out, philox_place from) {
    draw(s, UNIFORM, out, from, 0, 0);
}

static void normal(tn_scope *s, tn_tensor *out, philox_place from) {
    draw(s, NORMAL, out, from, 0, 0);
}

static void integer(tn_scope *s, tn_tensor *out, philox_place from, int64_t low, uint64_t span) {
    draw(s, BOUNDED, out, from, low, span);
}

const struct random_entries cuda_random = {uniform, normal, integer};
