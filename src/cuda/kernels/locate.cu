/* Indices to offsets. `first_bad` starts as all ones, and ends as the place of the first that is out of
 * range. */
KERNEL(int64_t *out, const T *indices, int64_t count, int64_t size, int64_t stride,
       unsigned long long *first_bad) {
    if (thread_number() >= count) return;
    const bool is_signed = (T)-1 < (T)1;
    int64_t index = (int64_t)indices[thread_number()], place = index < 0 && is_signed ? index + size : index;
    if (place >= 0 && place < size)
        out[thread_number()] = place * stride;
    else
        atomicMin(first_bad, (unsigned long long)thread_number());
}
