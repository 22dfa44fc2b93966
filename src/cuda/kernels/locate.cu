/* Indices to offsets. A bad one is noted for the host, and stands as 0 so that nothing is reached out of
 * bounds. */
struct late_error {
    int64_t index, size, raised;
};

KERNEL(int64_t *out, const T *indices, int64_t count, int64_t size, int64_t stride,
       volatile late_error *error) {
    if (thread_number() >= count) return;
    const bool is_signed = (T)-1 < (T)1;
    int64_t index = (int64_t)indices[thread_number()], place = index < 0 && is_signed ? index + size : index;
    if (place < 0 || place >= size) {
        error->index = index;
        error->size = size;
        error->raised = 1;
        place = 0;
    }
    out[thread_number()] = place * stride;
}
