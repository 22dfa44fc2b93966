/* Finding the steps of a merge a vector at a time, and following them. */
#include "cpu/kernels/sparse_merge.h"

#include "cpu/kernels/permute.h"

static ALWAYS_INLINE int64_t step_count(const merge_segment *segment) {
    return segment->end.at[0] - segment->start.at[0] + segment->end.at[1] - segment->start.at[1];
}

/* Each step waits for the one before, so a segment is cut into stretches that are walked side by side. */
enum { WALKS = 2, WORD_VECTORS = STEPS_IN_WORD / WORD_LANES, FETCH_ENTRIES = 256 };

/* A key is a position in 31 bits: its row past the walk's `first_row`, its column, and last its side. */
typedef struct {
    coo_view a, b;
    int row_shift;
    int32_t rows_in_key;
} terrain;

typedef struct {
    int64_t i, j;
    int32_t first_row;
} walk;

/* Of some steps, those that move along `b`, and those along `a` whose position `b` has too. */
typedef struct {
    uint64_t along_b, matched;
} moves;

static ALWAYS_INLINE moves walk_singly(const terrain *t, walk *w, int count) {
    moves m = {0};
    for (int step = 0; step < count; step++) {
        int64_t order = w->i == t->a.count   ? 1
                        : w->j == t->b.count ? -1
                                             : coo_compare(&t->a, w->i, &t->b, w->j);
        m.along_b |= (uint64_t)(order > 0) << step;
        m.matched |= (uint64_t)(order == 0) << step;
        w->i += order <= 0;
        w->j += order > 0;
    }
    return m;
}

static ALWAYS_INLINE int32_t lesser_row(const terrain *t, const walk *w, int ahead) {
    return (int32_t)smaller(index_get(t->a.rows, w->i + ahead, false),
                            index_get(t->b.rows, w->j + ahead, false));
}

/* Whether both sides have a word's steps left, and the entries of those fit keys. Sets `first_row`. */
static ALWAYS_INLINE bool keys_fit(const terrain *t, walk *w) {
    if (t->a.wide || w->i + STEPS_IN_WORD >= t->a.count || w->j + STEPS_IN_WORD >= t->b.count) return false;
    w->first_row = lesser_row(t, w, 0);
    return lesser_row(t, w, STEPS_IN_WORD - 1) - w->first_row < t->rows_in_key;
}

/* Rows too far on for a key all count as the first such, which is past every step that is taken. */
static ALWAYS_INLINE word_vector keys_at(const terrain *t, const walk *w, const coo_view *side, int64_t k) {
    word_vector rows = i32_load((const int32_t *)side->rows + k) - w->first_row;
    return words_min(rows, i32_splat(t->rows_in_key)) << t->row_shift |
           i32_load((const int32_t *)side->columns + k) << 1;
}

static ALWAYS_INLINE void fetch_positions(const coo_view *side, int64_t k) {
    prefetch_lines(side->rows, (k + FETCH_ENTRIES) * 4, 3L * LINE_BYTES);
    prefetch_lines(side->columns, (k + FETCH_ENTRIES) * 4, 3L * LINE_BYTES);
}

/* Set against each other in opposite orders, the lesser of each pair of keys are the next to be merged. */
static ALWAYS_INLINE word_vector take_keys(const terrain *t, walk *w) {
    word_vector a = keys_at(t, w, &t->a, w->i);
    word_vector b = words_pick(keys_at(t, w, &t->b, w->j) | 1, WORD_LANES - 1 - lane_numbers());
    int from_b = mask_count(words_signs(b - a));
    w->i += WORD_LANES - from_b;
    w->j += from_b;
    return words_min(a, b);
}

/* One level of Batcher's merge, which sorts keys that rise and then fall. */
static ALWAYS_INLINE word_vector exchange(word_vector keys, int level) {
    word_vector other = words_pick(keys, lane_numbers() ^ 1 << level);
    return words_min(keys, other) ^ ((keys ^ other) & -(lane_numbers() >> level & 1));
}

/* The moves of a word's keys, but for a match of the last. Its vectors too are sorted side by side. */
static ALWAYS_INLINE moves moves_of(word_vector keys[WORD_VECTORS]) {
    word_vector later = i32_splat(INT32_MAX), is_last = lane_numbers() == WORD_LANES - 1;
    UNROLL for (int level = __builtin_ctz(WORD_LANES) - 1; level >= 0; level--) {
        UNROLL for (int v = 0; v < WORD_VECTORS; v++) keys[v] = exchange(keys[v], level);
    }
    moves m = {0};
    UNROLL for (int v = WORD_VECTORS - 1; v >= 0; v--) {
        word_vector turned = words_pick(keys[v], (lane_numbers() + 1) & (WORD_LANES - 1));
        word_vector next = (turned & ~is_last) | (later & is_last);
        later = turned;
        m.along_b = m.along_b << WORD_LANES | words_signs((word_vector)((u32_vector)keys[v] << 31));
        m.matched = m.matched << WORD_LANES | words_signs((keys[v] ^ next) - 2);
    }
    return m;
}

/* Notes `count` moves, the first of which ends a match if `carry` is 1. Returns the number of matches. */
static ALWAYS_INLINE int note(merge_steps *steps, moves m, int count, uint64_t *carry) {
    uint64_t along_a = ~m.along_b & UINT64_MAX >> (STEPS_IN_WORD - count),
             taken_early = m.matched << 1 | *carry;
    *steps = (merge_steps){{along_a, (m.along_b & ~taken_early) | m.matched}};
    *carry = m.matched >> (STEPS_IN_WORD - 1);
    return __builtin_popcountll(m.matched);
}

static ALWAYS_INLINE int64_t compare_as(const merge_segment *segment, const coo_view sides[2],
                                        int column_bits, bool wide) {
    terrain t = {sides[0], sides[1], column_bits + 1, column_bits < 30 ? INT32_MAX >> (column_bits + 1) : 0};
    t.a.wide = t.b.wide = wide;
    int64_t steps = step_count(segment), stretch = steps / STEPS_IN_WORD / WALKS, matches = 0;
    walk walks[WALKS];
    uint64_t carries[WALKS];
    UNROLL for (int n = 0; n < WALKS; n++) {
        int64_t before = segment->start.at[0] + segment->start.at[1] + n * stretch * STEPS_IN_WORD,
                i = n ? merge_steps_along_a(sides, before) : segment->start.at[0];
        walks[n] = (walk){i, before - i, 0};
        carries[n] = merge_parts_match(&t.a, walks[n].i, &t.b, walks[n].j);
    }
    for (int64_t word = 0; word < stretch; word++) {
        bool fit = true;
        UNROLL for (int n = 0; n < WALKS; n++) fit &= keys_fit(&t, &walks[n]);
        word_vector keys[WALKS][WORD_VECTORS];
        for (int v = 0; fit && v < WORD_VECTORS; v++) {
            UNROLL for (int n = 0; n < WALKS; n++) keys[n][v] = take_keys(&t, &walks[n]);
        }
        UNROLL for (int n = 0; n < WALKS; n++) {
            fetch_positions(&t.a, walks[n].i);
            fetch_positions(&t.b, walks[n].j);
            moves m = fit ? moves_of(keys[n]) : walk_singly(&t, &walks[n], STEPS_IN_WORD);
            m.matched |= (uint64_t)merge_parts_match(&t.a, walks[n].i, &t.b, walks[n].j)
                         << (STEPS_IN_WORD - 1);
            matches += note(&segment->steps[n * stretch + word], m, STEPS_IN_WORD, &carries[n]);
        }
    }
    for (int64_t word = WALKS * stretch; word * STEPS_IN_WORD < steps; word++) {
        int count = (int)smaller(steps - word * STEPS_IN_WORD, STEPS_IN_WORD);
        matches += note(&segment->steps[word], walk_singly(&t, &walks[WALKS - 1], count), count,
                        &carries[WALKS - 1]);
    }
    return matches;
}

static int64_t compare(const merge_segment *segment, const coo_view sides[2], int column_bits) {
    return sides->wide ? compare_as(segment, sides, column_bits, true)
                       : compare_as(segment, sides, column_bits, false);
}

static ALWAYS_INLINE uint64_t kept_steps(const merge_steps *steps, bool unites) {
    return unites ? steps->takes[0] | steps->takes[1] : steps->takes[0] & steps->takes[1];
}

/* A row's pointer counts the steps that were kept before its first. */
static void point(const merge_segment *segment, tn_tensor *out, const merge_side sides[2], int64_t begin,
                  int64_t end) {
    struct {
        uint64_t kept;
        int64_t place;
    } words[SEGMENT_WORDS + 1];
    int64_t count = divide_up(step_count(segment), STEPS_IN_WORD), place = segment->start.out;
    for (int64_t word = 0; word <= count; word++) {
        words[word].kept = word < count ? kept_steps(&segment->steps[word], segment->unites) : 0;
        words[word].place = place;
        place += __builtin_popcountll(words[word].kept);
    }
    const void *a = sides[0].pointers->data, *b = sides[1].pointers->data;
    void *pointers = out->data;
    bool wide = sides->positions.wide;
    for (int64_t row = begin, first = segment->start.at[0] + segment->start.at[1]; row < end; row++) {
        uint64_t step = (uint64_t)(index_get(a, row, wide) + index_get(b, row, wide) - first),
                 word = step / STEPS_IN_WORD, before = ((uint64_t)1 << step % STEPS_IN_WORD) - 1;
        index_set(pointers, row, words[word].place + __builtin_popcountll(words[word].kept & before), wide);
    }
}

/* What is left of a segment's part of an array. */
typedef struct {
    int32_t *next, *end;
} words_left;

static ALWAYS_INLINE words_left words_between(const void *array, int64_t start, int64_t end, int width) {
    return (words_left){(int32_t *)array + start * width, (int32_t *)array + end * width};
}

/* The lanes of as many of the lowest steps as fit a vector, where an element is `width` words. */
static ALWAYS_INLINE unsigned lanes_of(uint64_t steps, int width) {
    unsigned mask = steps & ((1U << WORD_LANES / width) - 1);
    if (width == 1) return mask;
    mask = (mask | mask << 4) & 0x0f0f;
    mask = (mask | mask << 2) & 0x3333;
    return ((mask | mask << 1) & 0x5555) * 3;
}

static ALWAYS_INLINE word_vector take_words(words_left *from, unsigned mask) {
    word_vector v = {0};
    if (__builtin_expect(from->end - from->next >= WORD_LANES, true))
        v = i32_load(from->next);
    else if (from->next < from->end)
        v = i32_load_first(from->next, (int)(from->end - from->next));
    from->next += mask_count(mask);
    return words_spread(v, mask);
}

static ALWAYS_INLINE void put_words(words_left *to, word_vector v, unsigned mask) {
    v = words_pack(v, mask);
    if (__builtin_expect(to->end - to->next >= WORD_LANES, true))
        i32_store(to->next, v);
    else if (mask)
        i32_store_first(to->next, v, mask_count(mask));
    to->next += mask_count(mask);
}

typedef word_vector formula(operation op, word_vector a, word_vector b);

static ALWAYS_INLINE void combine(const merge_segment *segment, operation op, void *out, const void *a,
                                  const void *b, int width, formula *apply) {
    merge_point start = segment->start, end = segment->end;
    words_left from_a = words_between(a, start.at[0], end.at[0], width);
    words_left from_b = words_between(b, start.at[1], end.at[1], width);
    words_left to = words_between(out, start.out, end.out, width);
    bool unites = segment->unites, reads_b = unites || op != OP_positive;
    for (const merge_steps *steps = segment->steps; to.next < to.end; steps++) {
        uint64_t takes_a = steps->takes[0], takes_b = steps->takes[1], kept = kept_steps(steps, unites);
        for (int at = 0; at < STEPS_IN_WORD; at += WORD_LANES / width) {
            word_vector x = take_words(&from_a, lanes_of(takes_a >> at, width));
            word_vector y = reads_b ? take_words(&from_b, lanes_of(takes_b >> at, width)) : x;
            put_words(&to, op == OP_positive ? x | y : apply(op, x, y), lanes_of(kept >> at, width));
        }
    }
}

/* A sum starts from zero, as scatter_add's does, which settles the sign of a zero. */
#define COMBINE(name, T)                                                                             \
    static ALWAYS_INLINE word_vector name##_apply(operation op, word_vector a, word_vector b) {      \
        name##_vector x = (name##_vector)a, y = (name##_vector)b;                                    \
        return (word_vector)(op == OP_multiply ? x * y : op == OP_add ? 0 + x + y : 0 + x - y);      \
    }                                                                                                \
    static void name##_combine(const merge_segment *segment, operation op, void *out, const void *a, \
                               const void *b) {                                                      \
        combine(segment, op, out, a, b, sizeof(T) / 4, name##_apply);                                \
    }

COMBINE(u32, uint32_t)
COMBINE(u64, uint64_t)
COMBINE(f32, float)
COMBINE(f64, double)

static void link_side(const merge_segment *segment, int side, void *links, bool wide) {
    int64_t first_entry = segment->start.at[side], first_place = segment->start.out;
    bool unites = segment->unites;
    for (int64_t word = 0, words = divide_up(step_count(segment), STEPS_IN_WORD); word < words; word++) {
        uint64_t own = segment->steps[word].takes[side], kept = kept_steps(&segment->steps[word], unites);
        for (uint64_t left = own & kept; left; left &= left - 1) {
            uint64_t before = (left - 1) & ~left;
            int64_t entry = first_entry + __builtin_popcountll(own & before);
            int64_t place = first_place + __builtin_popcountll(kept & before);
            index_set(links, unites ? entry : place, unites ? place : entry, wide);
        }
        first_entry += __builtin_popcountll(own);
        first_place += __builtin_popcountll(kept);
    }
}

const struct merge_kernels KERNEL_TABLE(merge_kernels) = {
    .compare = compare,
    .combine = {[TN_I32] = u32_combine,
                [TN_U32] = u32_combine,
                [TN_F32] = f32_combine,
                [TN_I64] = u64_combine,
                [TN_U64] = u64_combine,
                [TN_F64] = f64_combine},
    .point = point,
    .link = link_side,
};
