/* A batch of products, one thread to an element. Strides are in elements. */
KERNEL(int64_t count, int64_t m, int64_t n, int64_t k, T *out, int64_t out_batch, int64_t out_row, const T *a,
       int64_t a_batch, int64_t a_row, int64_t a_column, const T *b, int64_t b_batch, int64_t b_row,
       int64_t b_column) {
    if (thread_number() >= count) return;
    const int64_t column = thread_number() % n, row = thread_number() / n % m,
                  batch = thread_number() / n / m;
    T sum = 0;
    for (int64_t i = 0; i < k; i++)
        sum += a[batch * a_batch + row * a_row + i * a_column] *
               b[batch * b_batch + i * b_row + column * b_column];
    out[batch * out_batch + row * out_row + column] = sum;
}
