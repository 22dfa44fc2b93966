/* out[k] = values[order[k]] */
KERNEL(T *out, const T *values, const I *order, int64_t count) {
    if (thread_number() < count) out[thread_number()] = values[order[thread_number()]];
}
