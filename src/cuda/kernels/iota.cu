/* An arithmetic sequence. */
KERNEL(T *out, int64_t count, T start, T step) {
    if (thread_number() < count) out[thread_number()] = start + (T)thread_number() * step;
}
