/* Lists the true places of a mask, given its running totals. */
KERNEL(int64_t *out, const T *mask, const int64_t *totals, int64_t count) {
    const int64_t i = thread_number();
    if (i < count && mask[i]) out[totals[i] - 1] = i;
}
