/* Runs the generated `evaluate` once for each pack of elements. */
KERNEL(const arguments args, int64_t count) {
    if (thread_number() >= count) return;
    char *at[OPERANDS];
    locate<0, RANK>(args, (COUNT)thread_number(), args.bases, at);
    evaluate(args, at);
}
