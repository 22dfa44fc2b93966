/*
 * Random numbers, from an explicit generator. Integers, uniforms and permutations are the same on every
 * machine, device and number of threads; normals may differ in their last bits. None is fit for cryptography.
 */
#ifndef TENON_RANDOM_H
#define TENON_RANDOM_H

#include <tenon/tensor.h>

/** A position in a stream of random numbers, which each draw advances. Used by one thread at a time. */
typedef struct tn_generator tn_generator;

/** The start of a stream. Each pair of seed and stream number gives one that is independent of all others. */
TN_API tn_generator *tn_generator_new(tn_scope *s, uint64_t seed, uint64_t stream);

/** All of a generator's state: its stream, and how many blocks of that have been drawn. */
typedef struct tn_generator_position {
    uint64_t seed, stream, block;
} tn_generator_position;

/** What to store for tn_generator_at. Zero for NULL. */
TN_API tn_generator_position tn_generator_tell(const tn_generator *generator);

/** A new generator that continues from `position`, exactly as the original would. */
TN_API tn_generator *tn_generator_at(tn_scope *s, tn_generator_position position);

/**
 * Floats distributed uniformly over [low, high), after the bounds are rounded to `dtype`. Equal bounds give
 * `low`.
 */
TN_API tn_tensor *tn_random_uniform(tn_scope *s, tn_generator *generator, tn_dtype dtype, tn_ints shape,
                                    double low, double high);

/** Floats from the normal distribution with this mean and standard deviation. */
TN_API tn_tensor *tn_random_normal(tn_scope *s, tn_generator *generator, tn_dtype dtype, tn_ints shape,
                                   double mean, double deviation);

/** Integers in [low, high), all equally likely. `dtype` must be an integer one that holds them all. */
TN_API tn_tensor *tn_random_integer(tn_scope *s, tn_generator *generator, tn_dtype dtype, tn_ints shape,
                                    int64_t low, int64_t high);

/** The i64 numbers from 0 to `count` - 1, in a random order. */
TN_API tn_tensor *tn_random_permutation(tn_scope *s, tn_generator *generator, int64_t count);

/**
 * Draws i64 classes, with replacement, for each row of `weights`: [..., classes] gives [..., shape]. A
 * class's probability is its weight divided by the row's sum, which must be finite and above 0. No weight may
 * be negative, and a class of weight 0 is never drawn. For logits, see tn_sample.
 */
TN_API tn_tensor *tn_random_categorical(tn_scope *s, tn_generator *generator, tn_tensor *weights,
                                        tn_ints shape);

#endif
