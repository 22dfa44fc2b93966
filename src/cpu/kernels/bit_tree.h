/* A set of numbers that tells each one's rank, in time that follows how many it holds. */
#ifndef TENON_CPU_KERNELS_BIT_TREE_H
#define TENON_CPU_KERNELS_BIT_TREE_H

#include "base/arithmetic.h"
#include "cpu/prefetch.h"

enum { BIT_TREE_LEVELS = 10, BIT_TREE_TOP_WORDS = 16, BIT_TREE_GROUP = 8 };

/* A leaf's bits, with the rank of its first number. */
typedef struct {
    uint64_t bits;
    int64_t rank;
} ranked_leaf;

/*
 * The lowest level, the leaves, has a bit for each number. Bit `i` of each other level says whether word `i`
 * of the one below has a bit set. There are at least two.
 */
typedef struct {
    int levels;
    int64_t top_words;
    uint64_t *words[BIT_TREE_LEVELS];
    ranked_leaf *ranked;
    int64_t *lists[2]; /* of the words of a level that have bits, with a place to spare */
} bit_tree;

/* The words that a set of numbers below `size` needs. */
static inline int64_t bit_tree_room(int64_t size) {
    return 6 * divide_up(size, 64) + BIT_TREE_LEVELS + 2;
}

/* In a room of zeros, or one whose last set was ranked. */
static inline bit_tree bit_tree_in(uint64_t *room, int64_t size) {
    int64_t leaves = divide_up(size, 64), *lists = (int64_t *)room + 2 * leaves;
    bit_tree tree = {.levels = 2, .ranked = (ranked_leaf *)room, .lists = {lists, lists + leaves + 1}};
    while (tree.levels < BIT_TREE_LEVELS && size >> 6 * tree.levels >= BIT_TREE_TOP_WORDS)
        tree.levels++;
    room += 4 * leaves + 2;
    for (int level = 0; level < tree.levels; level++, room += size) {
        size = divide_up(size, 64);
        tree.words[level] = room;
    }
    tree.top_words = size;
    return tree;
}

static ALWAYS_INLINE uint64_t bit_of(int64_t number) {
    return (uint64_t)1 << (number & 63);
}

static inline void bit_tree_add(const bit_tree *tree, const int64_t *numbers, int64_t count) {
    uint64_t *leaves = tree->words[0], *twigs = tree->words[1];
    UNROLL_4 for (int64_t k = 0; k < count; k++) {
        int64_t number = numbers[k];
        leaves[number >> 6] |= bit_of(number);
        twigs[number >> 12] |= bit_of(number >> 6);
    }
    for (int level = 2; level < tree->levels; level++)
        for (int64_t k = 0; k < count; k++)
            tree->words[level][numbers[k] >> 6 * level >> 6] |= bit_of(numbers[k] >> 6 * level);
}

/* Clears word `at`, and lists its bits. They go by groups, since the end of a loop over them is mispredicted.
 */
static ALWAYS_INLINE int64_t *list_bits(int64_t *list, uint64_t *words, int64_t at) {
    uint64_t bits = words[at];
    words[at] = 0;
    do {
        for (int i = 0; i < BIT_TREE_GROUP; i++, bits &= bits - 1) {
            *list = at * 64 + __builtin_ctzll(bits | bit_of(63));
            list += bits != 0;
        }
    } while (bits);
    return list;
}

/* Ranks the numbers from `first` up, and empties the set. The ranks hold until the next are worked out. */
static inline void bit_tree_rank_from(const bit_tree *tree, int64_t first) {
    int top = tree->levels - 1;
    int64_t *list = tree->lists[top % 2], *end = list;
    const uint64_t *top_level = tree->words[top];
    for (int64_t at = 0, words = tree->top_words; at < words; at++) {
        *end = at;
        end += top_level[at] != 0;
    }
    for (int level = top; level > 0; level--) {
        int64_t *below = tree->lists[(level - 1) % 2], *filled = below;
        for (uint64_t *words = tree->words[level]; list < end; list++)
            filled = list_bits(filled, words, *list);
        list = below;
        end = filled;
    }
    ranked_leaf *ranked = tree->ranked;
    for (uint64_t *leaves = tree->words[0]; list < end; list++) {
        int64_t leaf = *list;
        uint64_t bits = leaves[leaf];
        leaves[leaf] = 0;
        ranked[leaf] = (ranked_leaf){bits, first};
        first += __builtin_popcountll(bits);
    }
}

static ALWAYS_INLINE int64_t rank_among(const ranked_leaf *ranked, int64_t number) {
    ranked_leaf leaf = ranked[number >> 6];
    return leaf.rank + __builtin_popcountll(leaf.bits & (bit_of(number) - 1));
}

#endif
