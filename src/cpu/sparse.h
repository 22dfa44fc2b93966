/* What the files of the CPU's entries for sparse matrices share. */
#ifndef TENON_CPU_SPARSE_H
#define TENON_CPU_SPARSE_H

#include "backend/patterns.h"

typedef void row_work(const void *job, int64_t begin, int64_t end);

/* Shares the rows among threads, where each entry brings `length` elements of work. */
void cpu_share_rows(tn_scope *s, const csr_view *a, int64_t length, row_work *work, const void *job);

/* A hash table of 2^bits slots for this many keys is at most half full. */
static inline int hash_bits(int64_t keys) {
    return index_bits(keys) + 1;
}

/* Fibonacci hashing, which spreads keys that are evenly spaced. */
static inline uint64_t hash_slot(int64_t key, int bits) {
    return (uint64_t)key * 0x9E3779B97F4A7C15U >> (64 - bits);
}

entry_arrays cpu_sort_entries(tn_scope *s, entry_arrays in, sort_plan plan);
merged_entries cpu_merge(tn_scope *s, operation op, const merge_side sides[2], int64_t columns);
tn_tensor *cpu_pick_pointers(tn_scope *s, line_spans spans, const sampling *how);
tn_tensor *cpu_pick(tn_scope *s, line_spans spans, const tn_tensor *pointers, const sampling *how);
renumbering cpu_number(tn_scope *s, const tn_tensor *leading, const tn_tensor *lines, int64_t size);

tn_tensor *cpu_components(tn_scope *s, const coo_view *edges, int64_t nodes);
tn_tensor *cpu_hops(tn_scope *s, const csr_view *a, int64_t source);
tn_tensor *cpu_distances(tn_scope *s, const csr_view *a, const tn_tensor *weights, int64_t source);

void cpu_scatter_spmv(tn_scope *s, tn_tensor *out, const coo_view *a, const tn_tensor *spans,
                      const tn_tensor *values, const tn_tensor *x);
void cpu_weigh(tn_scope *s, tn_tensor *out, const coo_view *a, const weighted_dots *of);
void cpu_add_out_of_range(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *u,
                          const tn_tensor *v, const tn_tensor *x);
csr_arrays cpu_spspmm(tn_scope *s, const csr_matrix *a, const csr_matrix *b);
void cpu_spspmm_gradient(tn_scope *s, tn_tensor *da, const csr_view *a, const csr_matrix *b,
                         const csr_matrix *dc);

#endif
