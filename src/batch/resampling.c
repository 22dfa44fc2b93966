/* The weights of a bilinear resize. Shrinking widens the triangle, which is what prevents aliasing. */
#include "batch/resampling.h"

#include "base/arithmetic.h"
#include "base/scope.h"

#include <math.h>

static footprint triangle(double centre, double reach, int64_t pixels, float *weights) {
    int64_t first = larger((int64_t)(centre - reach + 0.5), 0);
    int64_t count = smaller((int64_t)(centre + reach + 0.5), pixels) - first;
    double total = 0;
    for (int64_t k = 0; k < count; k++) {
        weights[k] = (float)fmax(1 - fabs((double)(first + k) + 0.5 - centre) / reach, 0);
        total += (double)weights[k];
    }
    for (int64_t k = 0; k < count; k++)
        weights[k] = (float)((double)weights[k] / total);
    return (footprint){first, count, weights};
}

footprint *resampling_footprints(tn_scope *s, int64_t from, int64_t to, int64_t places) {
    double step = (double)from / (double)to, reach = fmax(step, 1);
    size_t widest = (size_t)(2 * reach) + 2;
    footprint *footprints = scope_scratch(s, (size_t)places, sizeof *footprints);
    float *weights = scope_scratch(s, (size_t)smaller(to, places), widest * sizeof *weights);
    if (!weights) return NULL;
    for (int64_t i = 0; i < places; i++) {
        int64_t scaled = i + (to - places) / 2;
        bool inside = scaled >= 0 && scaled < to;
        footprints[i] =
            inside ? triangle(((double)scaled + 0.5) * step, reach, from, weights) : (footprint){0};
        weights += footprints[i].count;
    }
    return footprints;
}
