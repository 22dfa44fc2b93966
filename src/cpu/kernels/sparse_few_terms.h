/* A row of sparse times sparse whose terms are so few that comparing each with all the others ranks them. */
#ifndef TENON_CPU_KERNELS_SPARSE_FEW_TERMS_H
#define TENON_CPU_KERNELS_SPARSE_FEW_TERMS_H

#include "cpu/kernels/permute.h"
#include "cpu/kernels/sparse_product.h"

enum {
    AHEAD = 8, /* how many entries of `a` on a row of `b` is asked for */
    FEW_TERMS = 8 * WORD_LANES,
    FEW_WORDS = (FEW_TERMS + 63) / 64,
};

static ALWAYS_INLINE int64_t value_bytes(tn_dtype dtype) {
    return !dtype ? 0 : dtype == TN_F32 ? 4 : 8;
}

/* Asks for the row of `b` that a later entry of `a` will meet, and for where one after that starts. */
static ALWAYS_INLINE void fetch_ahead(const spspmm_job *job, int64_t i, int64_t value_bytes, bool wide) {
    const csr_view *a = &job->a, *b = &job->b;
    if (i + 2L * AHEAD >= a->count) return;
    int64_t index_bytes = wide ? 8 : 4;
    int64_t start = index_get(b->pointers, index_get(a->columns, i + AHEAD, a->wide), wide);
    prefetch_lines(b->pointers, index_get(a->columns, i + 2L * AHEAD, a->wide) * index_bytes, 1);
    prefetch_lines(b->columns, start * index_bytes, 2L * LINE_BYTES);
    if (value_bytes) prefetch_lines(job->b_values, start * value_bytes, 2L * LINE_BYTES);
}

/* All the terms of a row, where indices are narrow. The columns are followed by a vector of INT32_MAX. */
typedef struct {
    int32_t columns[FEW_TERMS + WORD_LANES];
    union {
        float f32[FEW_TERMS + WORD_LANES];
        double f64[FEW_TERMS + WORD_LANES];
        uint64_t u64[FEW_TERMS + WORD_LANES];
    } values;
} few_terms;

/* Sets a vector's worth of terms from `at` to entry `i` of `a` times those of `b` from `j`. */
static ALWAYS_INLINE void set_few(few_terms *terms, int64_t at, const spspmm_job *job, int64_t i, int64_t j,
                                  tn_dtype dtype) {
    const void *a = job->a_values, *b = job->b_values;
    i32_store(terms->columns + at, i32_load((const int32_t *)job->b.columns + j));
    if (dtype == TN_F32)
        f32_store(terms->values.f32 + at, ((const float *)a)[i] * f32_load((const float *)b + j));
    UNROLL for (int k = 0; k < WORD_LANES; k += LANES(double)) {
        if (dtype == TN_F64)
            f64_store(terms->values.f64 + at + k,
                      ((const double *)a)[i] * f64_load((const double *)b + j + k));
        if (dtype == TN_I64)
            u64_store(terms->values.u64 + at + k,
                      ((const uint64_t *)a)[i] * u64_load((const uint64_t *)b + j + k));
    }
}

/* Returns how many there are, or -1 if they are too many or lie too near the end of `b` to go by vectors. */
static ALWAYS_INLINE int copy_few(few_terms *terms, const spspmm_job *job, int64_t row, tn_dtype dtype) {
    const int32_t *a_pointers = job->a.pointers, *inner = job->a.columns, *b_pointers = job->b.pointers;
    int64_t count = 0;
    for (int64_t i = a_pointers[row], end = a_pointers[row + 1]; i < end; i++) {
        int64_t j = b_pointers[inner[i]], stop = b_pointers[inner[i] + 1], at = count;
        if ((count += stop - j) > FEW_TERMS || stop + WORD_LANES > job->b.count) return -1;
        fetch_ahead(job, i, value_bytes(dtype), false);
        /* The first stands apart, since compilers make the loop a call of memcpy. */
        set_few(terms, at, job, i, j, dtype);
        for (int64_t k = WORD_LANES; j + k < stop; k += WORD_LANES)
            set_few(terms, at + k, job, i, j + k, dtype);
    }
    i32_store(terms->columns + count, i32_splat(INT32_MAX));
    return (int)count;
}

/* Sets how many of the terms have a lesser column than each. */
static ALWAYS_INLINE void compare_few(int32_t *lesser, const int32_t *columns, int count) {
    for (int i = 0; i < count; i += WORD_LANES) {
        word_vector own = i32_load(columns + i), counts[4] = {{0}};
        for (int j = 0; j < count; j += 4) {
            UNROLL for (int n = 0; n < 4; n++) counts[n] -= own > columns[j + n];
        }
        i32_store(lesser + i, counts[0] + counts[1] + counts[2] + counts[3]);
    }
}

/* Ranks the distinct numbers of `lesser` from `rank` up, and returns the rank past them. */
static ALWAYS_INLINE int64_t rank_few(ranked_leaf *ranked, const int32_t *lesser, int count, int64_t rank) {
    UNROLL for (int word = 0; word < FEW_WORDS; word++) {
        int left = count - 64 * word;
        if (left <= 0) break;
        uint64_t set = 0;
        if (count <= 64) {
            for (int i = 0; i < count; i += 4) {
                UNROLL for (int n = 0; n < 4; n++) set |= bit_of(lesser[i + n]);
            }
        } else {
            for (int i = 0; i < count; i += WORD_LANES) {
                VECTORISE for (int n = 0; n < WORD_LANES; n++) set |= (uint64_t)(lesser[i + n] >> 6 == word)
                                                                      << (lesser[i + n] & 63);
            }
        }
        ranked[word] = (ranked_leaf){left < 64 ? set & (bit_of(left) - 1) : set, rank};
        rank += __builtin_popcountll(ranked[word].bits);
    }
    return rank;
}

/* Each term joins the lane of its number in `lesser`, so that no sum waits for a store of another. */
static ALWAYS_INLINE void add_in_lanes(const spspmm_job *job, int64_t place, const few_terms *terms,
                                       const int32_t *lesser, int count) {
    for (int first = 0; first < count; first += WORD_LANES) {
        word_vector columns = {0}, lanes = first + lane_numbers();
        f32_vector sums = {0};
        UNROLL_4 for (int k = 0; k < count; k++) {
            word_vector joins = lanes == lesser[k];
            columns |= joins & ~terms->columns[k];
            sums += (f32_vector)(joins & (word_vector)f32_splat(terms->values.f32[k]));
        }
        unsigned used = words_signs(columns);
        if (!used) continue;
        i32_store_first((int32_t *)job->columns + place, words_pack(~columns, used), mask_count(used));
        f32_store_first((float *)job->values + place, (f32_vector)words_pack((word_vector)sums, used),
                        mask_count(used));
        place += mask_count(used);
    }
}

static ALWAYS_INLINE void add_few(const spspmm_job *job, int64_t row, const few_terms *terms, int count,
                                  tn_dtype dtype) {
    int32_t lesser[FEW_TERMS];
    ranked_leaf ranked[FEW_WORDS];
    compare_few(lesser, terms->columns, count);
    if (dtype == TN_F32 && count <= 2 * WORD_LANES) {
        add_in_lanes(job, job->pointers[row], terms, lesser, count);
        return;
    }
    int64_t past = rank_few(ranked, lesser, count, dtype ? job->pointers[row] : 0);
    if (!dtype) job->pointers[row + 1] = past;
    void *sums = job->values;
    int32_t *columns = job->columns;
    for (int k = 0; dtype && k < count; k++) {
        int64_t place = rank_among(ranked, count <= 64 ? lesser[k] & 63 : lesser[k]);
        if (dtype == TN_F32) ((float *)sums)[place] += terms->values.f32[k];
        if (dtype == TN_F64) ((double *)sums)[place] += terms->values.f64[k];
        if (dtype == TN_I64) ((uint64_t *)sums)[place] += terms->values.u64[k];
        columns[place] = terms->columns[k];
    }
}

#endif
