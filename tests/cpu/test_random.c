/* The generator against its published vectors, and what is drawn from it against plain formulas. */
#include "backend/philox.h"
#include "support/testing.h"

__extension__ typedef unsigned __int128 wide;

enum { SEED = 11, STREAM = 5, MANY = 40001 };
static const int64_t LENGTHS[] = {0, 1, 3, 4, 31, 33, 65, 9001};

static tn_generator *fresh(void) {
    return tn_generator_new(s, SEED, STREAM);
}

static uint32_t word(int64_t number_in_stream) {
    philox_block x = philox((philox_place){SEED, STREAM, 0}, (uint64_t)number_in_stream / 4);
    return (uint32_t[]){x.a, x.b, x.c, x.d}[number_in_stream % 4];
}

static uint64_t double_word(int64_t number_in_stream) {
    return (uint64_t)word(2 * number_in_stream) << 32 | word(2 * number_in_stream + 1);
}

/* The known answers that come with the authors' Random123 library. */
TEST(philox_gives_the_published_answers) {
    const philox_place places[] = {{0, 0, 0},
                                   {UINT64_MAX, UINT64_MAX, UINT64_MAX},
                                   {0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88}};
    const philox_block answers[] = {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
                                    {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
                                    {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}};
    for (size_t i = 0; i < LENGTH(places); i++) {
        philox_block got = philox(places[i], 0);
        assert_memory_equal(&got, &answers[i], sizeof got);
    }
}

TEST(uniforms_are_the_top_bits_of_the_stream) {
    for (size_t k = 0; k < LENGTH(LENGTHS); k++) {
        number *singles = values_of(tn_random_uniform(s, fresh(), TN_F32, TN_SHAPE(LENGTHS[k]), 0, 1));
        number *doubles = values_of(tn_random_uniform(s, fresh(), TN_F64, TN_SHAPE(LENGTHS[k]), 0, 1));
        for (int64_t i = 0; i < LENGTHS[k]; i++) {
            assert_true(singles[i] == ldexp(word(i) >> 8, -24));
            assert_true(doubles[i] == ldexp((double)(double_word(i) >> 11), -53));
        }
    }
}

TEST(integers_scale_a_whole_block) {
    const int64_t ranges[][2] = {
        {0, 1}, {-3, 4}, {5, 1LL << 40}, {INT64_MIN, 1LL << 61}, {INT64_MIN, INT64_MAX}};
    for (size_t r = 0; r < LENGTH(ranges); r++)
        for (size_t k = 0; k < LENGTH(LENGTHS); k++) {
            number *got = values_of(
                tn_random_integer(s, fresh(), TN_I64, TN_SHAPE(LENGTHS[k]), ranges[r][0], ranges[r][1]));
            wide span = (uint64_t)ranges[r][1] - (uint64_t)ranges[r][0];
            for (int64_t i = 0; i < LENGTHS[k]; i++) {
                wide scaled = (span * double_word(2 * i) + (span * double_word(2 * i + 1) >> 64)) >> 64;
                assert_true(got[i] == (int64_t)((uint64_t)scaled + (uint64_t)ranges[r][0]));
            }
        }
}

TEST(single_normals_follow_box_and_muller) {
    number *got = values_of(tn_random_normal(s, fresh(), TN_F32, TN_SHAPE(1001), 0, 1));
    for (int64_t i = 0; i < 1001; i++) {
        uint32_t first = word(i / 2 * 2), second = word(i / 2 * 2 + 1);
        double radius = sqrt(-2 * log(ldexp((double)((float)(first >> 1) + 0.5F), -31)));
        double angle = M_PI * (ldexp(second >> 8, -24) - 0.5);
        double expected = radius * (i % 2 ? sin(angle) : second & 1 ? -cos(angle) : cos(angle));
        assert_true(fabsl(got[i] - expected) < 2e-6);
    }
}

/* Five standard errors. */
static void assert_share(int64_t hits, int64_t trials, double chance) {
    assert_true(fabs((double)hits / (double)trials - chance) <
                5 * sqrt(chance * (1 - chance) / (double)trials));
}

TEST(normals_have_the_normal_distribution) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        number *got = values_of(tn_random_normal(s, fresh(), dtype, TN_SHAPE(MANY), 3, 2));
        for (int z = -3; z <= 3; z++) {
            int64_t below = 0;
            for (int64_t i = 0; i < MANY; i++)
                below += got[i] < 3 + 2 * z;
            assert_share(below, MANY, erfc(-z / sqrt(2)) / 2);
        }
    }
}

TEST(rounding_never_reaches_the_upper_bound) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        double low = dtype == TN_F64 ? 1e15 : dtype == TN_F32 ? 1e6 : 0;
        number *got = values_of(tn_random_uniform(s, fresh(), dtype, TN_SHAPE(MANY), low, low + 1));
        for (int64_t i = 0; i < MANY; i++)
            assert_true(got[i] >= low && got[i] < low + 1);
        assert_tensor(tn_random_uniform(s, fresh(), dtype, TN_SCALAR, 2, 2), dtype, TN_SCALAR, VALUES(2));
    }
}

TEST(draws_go_on_along_the_stream_and_streams_differ) {
    tn_generator *generator = fresh();
    tn_random_uniform(s, generator, TN_F32, TN_SHAPE(5), 0, 1);
    assert_tensor(tn_random_uniform(s, generator, TN_F32, TN_SCALAR, 0, 1), TN_F32, TN_SCALAR,
                  VALUES(ldexp(word(8) >> 8, -24)));
    tn_tensor *orders[4];
    for (uint64_t i = 0; i < LENGTH(orders); i++) {
        orders[i] = tn_random_permutation(s, tn_generator_new(s, i / 2, i % 2), 20);
        for (uint64_t earlier = 0; earlier < i; earlier++)
            assert_false(tn_allclose(s, orders[i], orders[earlier], 0, 0));
    }
}

TEST(every_permutation_is_as_likely) {
    enum { TRIALS = 3000 };
    tn_generator *generator = fresh();
    int64_t seen[3][3] = {{0}};
    for (int trial = 0; trial < TRIALS; trial++) {
        number *order = values_of(tn_random_permutation(s, generator, 3));
        assert_int_equal(1 << (int)order[0] | 1 << (int)order[1] | 1 << (int)order[2], 7);
        seen[(int)order[0]][(int)order[1]]++;
    }
    for (int first = 0; first < 3; first++)
        for (int step = 1; step < 3; step++)
            assert_share(seen[first][(first + step) % 3], TRIALS, 1.0 / 6);
    assert_tensor(tn_random_permutation(s, generator, 0), TN_I64, TN_SHAPE(0), NO_VALUES);
}

TEST(bad_requests_are_named) {
    tn_generator *g = fresh();
    assert_fails(tn_random_uniform(s, NULL, TN_F32, TN_SCALAR, 0, 1), TN_ERR_ARGUMENT, "generator is NULL");
    assert_fails(tn_random_uniform(s, g, TN_I32, TN_SCALAR, 0, 1), TN_ERR_DTYPE, "gives floats");
    assert_fails(tn_random_uniform(s, g, 0, TN_SCALAR, 0, 1e300), TN_ERR_DTYPE, "0 is not a dtype");
    assert_fails(tn_random_uniform(s, g, TN_F32, TN_SCALAR, NAN, 1), TN_ERR_ARGUMENT, "no greater");
    assert_fails(tn_random_uniform(s, g, TN_F16, TN_SCALAR, 0, 1e5), TN_ERR_ARGUMENT, "too wide for f16");
    assert_fails(tn_random_uniform(s, g, TN_F64, TN_SCALAR, -1e308, 1e308), TN_ERR_ARGUMENT, "too wide");
    assert_fails(tn_random_normal(s, g, TN_F32, TN_SCALAR, 0, -1), TN_ERR_ARGUMENT, "not negative");
    assert_fails(tn_random_normal(s, g, 0, TN_SCALAR, 0, 2), TN_ERR_DTYPE, "dtype");
    assert_fails(tn_random_integer(s, g, TN_U8, TN_SCALAR, 0, 257), TN_ERR_DTYPE, "256");
    assert_fails(tn_random_integer(s, g, TN_I8, TN_SCALAR, 1, 1), TN_ERR_ARGUMENT, "no integer in [1, 1)");
    assert_fails(tn_random_permutation(s, g, -1), TN_ERR_SHAPE, "negative");
    assert_fails(tn_random_permutation(s, NULL, 1), TN_ERR_ARGUMENT, "generator is NULL");
}

RUN_TESTS(CASE(philox_gives_the_published_answers), CASE(uniforms_are_the_top_bits_of_the_stream),
          CASE(integers_scale_a_whole_block), CASE(single_normals_follow_box_and_muller),
          CASE(normals_have_the_normal_distribution), CASE(rounding_never_reaches_the_upper_bound),
          CASE(draws_go_on_along_the_stream_and_streams_differ), CASE(every_permutation_is_as_likely),
          CASE(bad_requests_are_named))
