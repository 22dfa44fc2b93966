/* Roots of unity, and the factors and tables of a Fourier transform. */
#include "base/arithmetic.h"
#include "base/inline.h"
#include "cpu/fourier.h"

#include <math.h>

/* Whole quarter turns are taken out in integers, so they are exact and the angle that is rounded is small. */
static complex_f64 exact_root(int64_t k, int64_t order, int sign) {
    int64_t quarters = (4 * k + order / 2) / order;
    double angle = M_PI_2 * ((double)(4 * k - quarters * order) / (double)order);
    complex_f64 z = {cos(angle), sin(angle)};
    if (quarters & 1) z = (complex_f64){-z.im, z.re};
    if (quarters & 2) z = (complex_f64){-z.re, -z.im};
    return (complex_f64){z.re, sign * z.im};
}

static complex_f64 quarter_turn(complex_f64 z, int sign) {
    return (complex_f64){-sign * z.im, sign * z.re};
}

/* How many steps make a quarter of the circle, or more than there are if that is no whole number. */
static int64_t steps_in_quarter(int64_t order, int64_t step) {
    return step && order % (4 * step) == 0 ? order / (4 * step) : INT64_MAX;
}

bool root_table_make(tn_scope *s, root_table *c, int64_t order, int sign, int64_t size) {
    int shift = order < 32 ? 0 : (62 - __builtin_clzll((uint64_t)order)) / 2;
    int64_t fine = (int64_t)1 << shift, coarse = divide_up(order, fine);
    complex_f64 *table = scope_scratch(s, coarse + fine, sizeof *table);
    if (!table) return false;
    *c = (root_table){order, size, sign, shift, table, table + coarse};
    for (int64_t k = 0, quarter = steps_in_quarter(order, fine); k < coarse; k++)
        c->coarse[k] =
            k < quarter ? exact_root(k << shift, order, sign) : quarter_turn(c->coarse[k - quarter], sign);
    for (int64_t k = 0; k < fine; k++) {
        complex_f64 z = exact_root(k, order, sign);
        c->fine[k] = (complex_f64){-z.im * z.im / (1 + z.re), z.im};
    }
    return true;
}

static ALWAYS_INLINE void fill_roots(root_table c, char *to, int64_t count, int64_t step, int64_t size) {
    int64_t quarter = smaller(count, steps_in_quarter(c.order, step));
    for (int64_t k = 0; k < quarter; k++)
        complex_store(to + k * size, root_table_at(&c, k * step), size);
    for (int64_t k = quarter; k < count; k++)
        complex_store(to + k * size, quarter_turn(complex_load(to + (k - quarter) * size, size), c.sign),
                      size);
}

void root_table_fill(const root_table *c, void *to, int64_t count, int64_t step) {
    if (c->size == sizeof(complex_f64))
        fill_roots(*c, to, count, step, sizeof(complex_f64));
    else
        fill_roots(*c, to, count, step, 2 * sizeof(float));
}

bool fourier_is_smooth(int64_t length) {
    length >>= __builtin_ctzll((uint64_t)length);
    for (int factor = 3; factor <= FOURIER_LARGEST_RADIX && length > 1; factor += 2)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

/* The last pass has no twiddles, so the eights come last. */
static void choose_radices(strip_plan *plan) {
    int twos = __builtin_ctzll((uint64_t)plan->length);
    for (int64_t rest = plan->length >> twos, factor = 3; rest > 1; factor += 2)
        for (; rest % factor == 0; rest /= factor)
            plan->radices[plan->passes++] = (uint8_t)factor;
    while (twos) {
        int bits = twos == 1 ? 1 : twos % 3 ? 2 : 3;
        plan->radices[plan->passes++] = (uint8_t)(1 << bits);
        twos -= bits;
    }
}

static bool plan_strip(tn_scope *s, strip_plan *plan, const root_table *c, int64_t length) {
    char *roots = scope_scratch(s, length, (uint64_t)c->size + sizeof(int32_t));
    if (!roots) return false;
    int32_t *places = (int32_t *)(roots + length * c->size);
    /* Strips a power of two apart would share their cache sets. */
    *plan = (strip_plan){length, length + 1, c->sign, .roots = roots, .places = places};
    choose_radices(plan);
    root_table_fill(c, roots, length, c->order / length);
    /* An element's place is its index with the digits reversed. */
    places[0] = 0;
    for (int64_t pass = 0, known = 1, gap = length; pass < plan->passes; known *= plan->radices[pass++]) {
        gap /= plan->radices[pass];
        for (int64_t digit = 1; digit < plan->radices[pass]; digit++)
            for (int64_t k = 0; k < known; k++)
                places[digit * known + k] = places[k] + (int32_t)(digit * gap);
    }
    return true;
}

bool fourier_plan_make(tn_scope *s, fourier_plan *plan, const root_table *c, int64_t length) {
    *plan = (fourier_plan){*c, .length = length};
    if (length <= FOURIER_LONGEST_STRIP) return plan_strip(s, &plan->first, c, length);
    int64_t rows = (int64_t)sqrt((double)length), lanes = fourier_steps_for(c->size)->lanes;
    while (length % rows)
        rows--;
    char *by_lane = scope_scratch(s, rows * lanes, c->size);
    for (int64_t k = 0; by_lane && k < rows; k++)
        root_table_fill(c, by_lane + k * lanes * c->size, lanes, k * (c->order / length));
    plan->by_lane = by_lane;
    return plan_strip(s, &plan->first, c, rows) && plan_strip(s, &plan->second, c, length / rows);
}
