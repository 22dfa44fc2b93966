/* The order of backend/axis.h. VARIANT is 1 for descending, plus 2 for NaN first. */
struct item {
    Working value;
    int64_t place;
};

static inline bool precedes(item a, item b) {
    const bool descending = VARIANT & 1, nan_first = VARIANT & 2;
    bool a_nan = a.value != a.value, b_nan = b.value != b.value;
    if (a_nan != b_nan) return a_nan == nan_first;
    return a_nan || a.value == b.value ? a.place < b.place : (a.value < b.value) != descending;
}
