/*
 * Making patterns, and caching their forms. Threads that race to a form each work it out, and the first to
 * finish is kept. Theirs are equal, so a reader may mix them, and nobody waits.
 */
#include "sparse/pattern.h"

#include <tenon/arrange.h>
#include <tenon/axis.h>
#include <tenon/create.h>
#include <tenon/index.h>
#include <tenon/sort.h>
#include <tenon/view.h>

static void pattern_destroy(void *object) {
    pattern *p = object;
    memory_account *account = p->account;
    tn_release(atomic_load(&p->coalesced[0]));
    tn_release(atomic_load(&p->coalesced[1]));
    for (device_cache *cache = &p->host, *next; cache; cache = next) {
        for (int axis = 0; axis < 2; axis++)
            for (int kind = 0; kind < ARRAY_KINDS; kind++)
                tn_release(atomic_load(&cache->arrays[axis][kind]));
        next = atomic_load(&cache->next);
        if (cache != &p->host) memory_free(cache);
    }
    memory_account_close(account);
}

/* Fills an empty slot with a handle, if there is one. */
static void publish(_Atomic(void *) *slot, void *object) {
    void *empty = NULL;
    if (object && atomic_compare_exchange_strong(slot, &empty, object)) handle_retain(object);
}

static void publish_array(_Atomic(void *) *slot, tn_tensor *array) {
    if (array && !array->read_only) array->read_only = true;
    publish(slot, array);
}

static _Atomic(void *) *host_slot(pattern_view g, array_kind kind) {
    return &g.pattern->host.arrays[g.axis][kind];
}

/* `row_kind` says what `rows` is. */
static pattern_view assemble(tn_scope *s, tn_ints shape, array_kind row_kind, tn_tensor *rows,
                             tn_tensor *columns, unsigned facts) {
    pattern *p = handle_new(s, sizeof *p, 0, pattern_destroy);
    if (!p) return (pattern_view){0};
    p->account = memory_account_share(s->account);
    p->shape[0] = shape.values[0];
    p->shape[1] = shape.values[1];
    p->count = columns->count;
    p->wide = index_needs_wide(p->shape[0], p->shape[1], p->count);
    p->compressed = row_kind == ARRAY_POINTERS;
    atomic_init(&p->facts[0], facts);
    publish_array(&p->host.arrays[0][row_kind], op_contiguous(s, rows, index_dtype(p->wide)));
    publish_array(&p->host.arrays[1][ARRAY_LINES], op_contiguous(s, columns, index_dtype(p->wide)));
    return (pattern_view){scope_ok(s) ? p : NULL, 0};
}

pattern_view pattern_new(tn_scope *s, tn_ints shape, tn_tensor *rows, tn_tensor *columns, unsigned facts) {
    return assemble(s, shape, ARRAY_LINES, rows, columns, facts);
}

/* Sorting moves no entry out of its row, so the pointers hold whether or not the rows are sorted. */
pattern_view pattern_from_pointers(tn_scope *s, tn_ints shape, tn_tensor *pointers, tn_tensor *columns,
                                   unsigned facts) {
    return assemble(s, shape, ARRAY_POINTERS, pointers, columns, facts);
}

/* A host scope on the pattern's account, in which to work out something that it will keep. */
static tn_scope *cache_scope_open(tn_scope *s, const pattern *p) {
    tn_scope *cache_scope = scope_new_sibling_on(s, p->account);
    if (cache_scope) cache_scope->device = TN_CPU;
    return cache_scope;
}

static void cache_scope_close(tn_scope *s, tn_scope *cache_scope) {
    if (tn_error(cache_scope)) tn_fail(s, tn_error(cache_scope), "%s", tn_error_message(cache_scope));
    tn_scope_free(cache_scope);
}

static unsigned facts_of(tn_scope *s, pattern_view g) {
    if (!scope_ok(s)) return 0;
    unsigned facts = atomic_load(&g.pattern->facts[g.axis]);
    if (facts) return facts;
    tn_tensor *lines = pattern_host_array(s, g, ARRAY_LINES);
    facts = host_patterns()->survey(s, lines, pattern_host_array(s, pattern_along(g, 1), ARRAY_LINES));
    if (!(facts & FACT_SORTED)) facts &= ~(unsigned)FACT_DISTINCT;
    if (facts) atomic_store(&g.pattern->facts[g.axis], facts);
    return facts;
}

bool pattern_is_grouped(tn_scope *s, pattern_view g) {
    return scope_ok(s) && ((g.axis == 0 && g.pattern->compressed) || facts_of(s, g) & FACT_GROUPED);
}

bool pattern_is_sorted(tn_scope *s, pattern_view g) {
    return facts_of(s, g) & FACT_SORTED;
}

bool pattern_has_duplicates(tn_scope *s, pattern_view g) {
    if (!pattern_is_sorted(s, g) && pattern_is_sorted(s, pattern_along(g, 1))) g = pattern_along(g, 1);
    if (facts_of(s, g) & FACT_DISTINCT) return false;
    tn_tensor *runs = pattern_host_array(s, g, ARRAY_RUNS);
    return runs && runs->count <= g.pattern->count;
}

static entry_arrays sorted_by(tn_scope *s, tn_tensor *lines, int64_t size, tn_tensor *payload) {
    return host_patterns()->sort(s, (entry_arrays){lines, lines, payload}, (sort_plan){.size = size});
}

/* Positions too large for one number are sorted across, and then by line. */
static entry_arrays sorted_in_two_steps(tn_scope *s, pattern_view g, entry_arrays in) {
    tn_tensor *order = sorted_by(s, in.across, pattern_size(g, 1), NULL).payload;
    entry_arrays out = sorted_by(s, tn_take(s, in.lines, order, 0), pattern_size(g, 0), order);
    out.across = tn_take(s, in.across, out.payload, 0);
    return out;
}

static entry_arrays sorted_entries(tn_scope *s, pattern_view g, tn_tensor *payload, tn_scope *payload_owner) {
    pattern_view other = pattern_along(g, 1);
    entry_arrays in = {pattern_host_array(s, g, ARRAY_LINES), pattern_host_array(s, other, ARRAY_LINES),
                       payload};
    if (index_bits(pattern_size(g, 0)) + index_bits(pattern_size(g, 1)) >= 64)
        return sorted_in_two_steps(s, g, in);
    sort_plan plan = {.size = pattern_size(g, 0),
                      .across_size = pattern_size(g, 1),
                      .sorted_across = pattern_is_grouped(s, other),
                      .sums = payload && !(facts_of(s, other) & FACT_DISTINCT),
                      .payload_owner = payload_owner};
    return host_patterns()->sort(s, in, plan);
}

static void sort(tn_scope *s, pattern_view g) {
    entry_arrays sorted = sorted_entries(s, g, NULL, NULL);
    if (!scope_ok(s)) return;
    publish_array(host_slot(g, ARRAY_SORTED_LINES), sorted.lines);
    publish_array(host_slot(g, ARRAY_SORTED_ACROSS), sorted.across);
    publish_array(host_slot(g, ARRAY_ORDER), sorted.payload);
}

/* `pointers` themselves if no line is long. */
static tn_tensor *pieces_of(tn_scope *s, tn_tensor *pointers, int64_t count) {
    if (count <= SHORT_SUM) return pointers;
    if (tn_item_int(s, tn_max(s, tn_diff(s, pointers, 0, 1), TN_ALL_AXES, TN_DROP_AXES)) <= SHORT_SUM)
        return pointers;
    tn_tensor *cuts = tn_arange(s, tn_dtype_of(pointers), 0, count, SHORT_SUM);
    return tn_unique_values(s, tn_concat(s, TN_TENSORS(pointers, cuts), 0));
}

/* Each kind of array rests only on earlier kinds, or on what the pattern was made from. */
static tn_tensor *compute_array(tn_scope *s, pattern_view g, array_kind kind) {
    int64_t count = g.pattern->count;
    switch (kind) {
    case ARRAY_LINES: return host_patterns()->expand(s, atomic_load(host_slot(g, ARRAY_POINTERS)), count);
    case ARRAY_POINTERS:
        return host_patterns()->compress(s, pattern_host_array(s, g, ARRAY_SORTED_LINES), pattern_size(g, 0));
    case ARRAY_RUNS:
        return host_patterns()->runs(s, pattern_host_array(s, g, ARRAY_SORTED_LINES),
                                     pattern_host_array(s, g, ARRAY_SORTED_ACROSS));
    case ARRAY_RUN_OF:
        return host_patterns()->unsort(
            s, host_patterns()->expand(s, pattern_host_array(s, g, ARRAY_RUNS), count),
            pattern_host_array(s, g, ARRAY_ORDER));
    case ARRAY_PIECES: return pieces_of(s, pattern_host_array(s, g, ARRAY_POINTERS), count);
    case ARRAY_LINE_PIECES:
        return op_contiguous(s,
                             tn_searchsorted(s, pattern_host_array(s, g, ARRAY_PIECES),
                                             pattern_host_array(s, g, ARRAY_POINTERS), TN_LEFT),
                             index_dtype(g.pattern->wide));
    case ARRAY_SPANS: return host_patterns()->spans(s, pattern_host_array(s, g, ARRAY_LINES));
    default: sort(s, g); return NULL;
    }
}

/* NULL on failure. */
static device_cache *cache_on(tn_scope *s, pattern *p, tn_device device) {
    device_cache *cache = &p->host;
    while (cache && cache->device != device) {
        if (!atomic_load(&cache->next)) {
            tn_scope *cache_scope = cache_scope_open(s, p);
            device_cache *added = memory_allocate(cache_scope, 1, sizeof *added), *empty = NULL;
            if (added) *added = (device_cache){.device = device};
            if (!atomic_compare_exchange_strong(&cache->next, &empty, added)) memory_free(added);
            cache_scope_close(s, cache_scope);
        }
        cache = atomic_load(&cache->next);
    }
    return cache;
}

static tn_tensor *array_on(tn_scope *s, pattern_view g, array_kind kind, tn_device device) {
    bool from_sorting = kind == ARRAY_SORTED_LINES || kind == ARRAY_SORTED_ACROSS || kind == ARRAY_ORDER;
    if (from_sorting && (kind == ARRAY_SORTED_LINES ? pattern_is_grouped(s, g) : pattern_is_sorted(s, g))) {
        if (kind == ARRAY_ORDER) return NULL;
        g = pattern_along(g, kind == ARRAY_SORTED_ACROSS);
        kind = ARRAY_LINES;
    }
    device_cache *cache = scope_ok(s) ? cache_on(s, g.pattern, device) : NULL;
    if (!cache) return NULL;
    _Atomic(void *) *slot = &cache->arrays[g.axis][kind];
    if (!atomic_load(slot)) {
        tn_scope *cache_scope = cache_scope_open(s, g.pattern);
        publish_array(slot,
                      device == TN_CPU
                          ? compute_array(cache_scope, g, kind)
                          : tn_to_device(cache_scope, pattern_host_array(cache_scope, g, kind), device));
        cache_scope_close(s, cache_scope);
    }
    return scope_ok(s) ? atomic_load(slot) : NULL;
}

tn_tensor *pattern_host_array(tn_scope *s, pattern_view g, array_kind kind) {
    return array_on(s, g, kind, TN_CPU);
}

tn_tensor *pattern_array(tn_scope *s, pattern_view g, array_kind kind) {
    return array_on(s, g, kind, s->device);
}

bool pattern_has_long_lines(tn_scope *s, pattern_view g) {
    const tn_tensor *pointers = pattern_host_array(s, g, ARRAY_POINTERS);
    return pattern_host_array(s, g, ARRAY_PIECES) != pointers && scope_ok(s);
}

static pattern *coalesced_pattern(tn_scope *s, pattern_view g, tn_tensor *lines, tn_tensor *across) {
    return pattern_new(s, TN_SHAPE(pattern_size(g, 0), pattern_size(g, 1)), lines, across, FACTS_COALESCED)
        .pattern;
}

static pattern *coalesce(tn_scope *s, pattern_view g) {
    tn_tensor *lines = pattern_host_array(s, g, ARRAY_SORTED_LINES);
    tn_tensor *across = pattern_host_array(s, g, ARRAY_SORTED_ACROSS);
    if (pattern_has_duplicates(s, g)) {
        tn_tensor *starts = tn_slice(s, pattern_host_array(s, g, ARRAY_RUNS), 0, 0, -1, 1);
        lines = tn_take(s, lines, starts, 0);
        across = tn_take(s, across, starts, 0);
    }
    return coalesced_pattern(s, g, lines, across);
}

pattern_view pattern_coalesced(tn_scope *s, pattern_view g) {
    if (pattern_is_sorted(s, g) && !pattern_has_duplicates(s, g)) return g;
    if (!scope_ok(s)) return (pattern_view){0};
    _Atomic(void *) *slot = &g.pattern->coalesced[g.axis];
    if (!atomic_load(slot)) {
        tn_scope *cache_scope = cache_scope_open(s, g.pattern);
        publish(slot, coalesce(cache_scope, g));
        cache_scope_close(s, cache_scope);
    }
    return (pattern_view){atomic_load(slot), 0};
}

/* Most patterns are coalesced once, so the order is worth keeping only from the second time. */
tn_tensor *pattern_coalesce_carrying(tn_scope *s, pattern_view g, tn_tensor *values) {
    _Atomic(void *) *slot = &g.pattern->coalesced[g.axis];
    bool sorted_before = atomic_load(slot) || atomic_load(host_slot(g, ARRAY_ORDER));
    if (sorted_before || g.pattern->wide || pattern_is_sorted(s, g) || !scope_ok(s)) return NULL;
    tn_scope *cache_scope = cache_scope_open(s, g.pattern);
    entry_arrays sorted = sorted_entries(cache_scope, g, values, s);
    if (sorted.payload) publish(slot, coalesced_pattern(cache_scope, g, sorted.lines, sorted.across));
    cache_scope_close(s, cache_scope);
    return scope_ok(s) ? sorted.payload : NULL;
}

bool pattern_same_positions(tn_scope *s, pattern_view a, pattern_view b) {
    if (!scope_ok(s) || a.pattern->count != b.pattern->count) return false;
    if (!host_patterns()->equal(s, pattern_host_array(s, pattern_along(a, 1), ARRAY_LINES),
                                pattern_host_array(s, pattern_along(b, 1), ARRAY_LINES)))
        return false;
    /* Pointers say the same as sorted lines, and in less. */
    bool compressed = atomic_load(host_slot(a, ARRAY_POINTERS)) && atomic_load(host_slot(b, ARRAY_POINTERS));
    array_kind kind =
        compressed && pattern_is_sorted(s, a) && pattern_is_sorted(s, b) ? ARRAY_POINTERS : ARRAY_LINES;
    return host_patterns()->equal(s, pattern_host_array(s, a, kind), pattern_host_array(s, b, kind));
}

csr_view pattern_csr(tn_scope *s, pattern_view g) {
    if (!scope_ok(s)) return (csr_view){0};
    return (csr_view){.rows = pattern_size(g, 0),
                      .count = g.pattern->count,
                      .wide = g.pattern->wide,
                      .pointers = index_data(pattern_array(s, g, ARRAY_POINTERS)),
                      .columns = index_data(pattern_array(s, g, ARRAY_SORTED_ACROSS)),
                      .order = index_data(pattern_array(s, g, ARRAY_ORDER))};
}

csr_view pattern_rows(tn_scope *s, pattern_view g) {
    if (!scope_ok(s) || s->device != TN_CPU || !pattern_is_grouped(s, g)) return pattern_csr(s, g);
    return (csr_view){.rows = pattern_size(g, 0),
                      .count = g.pattern->count,
                      .wide = g.pattern->wide,
                      .pointers = index_data(pattern_array(s, g, ARRAY_POINTERS)),
                      .columns = index_data(pattern_array(s, pattern_along(g, 1), ARRAY_LINES))};
}

coo_view pattern_coo(tn_scope *s, pattern_view g) {
    if (!scope_ok(s)) return (coo_view){0};
    return (coo_view){g.pattern->count, g.pattern->wide, index_data(pattern_array(s, g, ARRAY_LINES)),
                      index_data(pattern_array(s, pattern_along(g, 1), ARRAY_LINES))};
}
