/* A plug-in that holds its own copy of Tenon, and uses the pool and the buffer cache until its last moment.
 */
#include <tenon/tenon.h>

__attribute__((visibility("default"))) double count_ones(int64_t count);

double count_ones(int64_t count) {
    tn_scope *s = tn_scope_new(NULL);
    double total =
        tn_item_float(s, tn_sum(s, tn_ones(s, TN_F64, TN_SHAPE(count)), TN_ALL_AXES, TN_DROP_AXES));
    tn_scope_free(s);
    return total;
}

__attribute__((destructor)) static void work_while_unloading(void) {
    count_ones(1 << 20);
}
