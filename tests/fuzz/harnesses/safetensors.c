/* The input is a .safetensors file. */
#include "fuzz/fuzz.h"

/* A change in the header's length would nearly always spoil the file, so "||" may mark its end instead. */
static bytes with_length(bytes input) {
    const char *mark = memmem(input.data, input.length, "||", 2);
    if (!mark) return input;
    uint64_t length = (uint64_t)(mark - input.data);
    size_t rest = input.length - length - 2;
    char *file = test_memory(sizeof length + length + rest, 1);
    memcpy(file, &length, sizeof length);
    memcpy(file + sizeof length, input.data, length);
    memcpy(file + sizeof length + length, mark + 2, rest);
    return (bytes){file, sizeof length + length + rest};
}

void fuzz(tn_scope *capped, bytes input) {
    check_file(capped, with_length(input),
               (tn_load_options){.format = TN_FILE_SAFETENSORS, .skip_unsupported = input.length % 2});
}

void make_seeds(void) {
    for (tn_dtype dtype = TN_BOOL; dtype <= LAST_DTYPE; dtype++)
        if (dtype != TN_C128)
            add_saved_seed("a.safetensors", TN_LIST(s, {"a", small_tensor(dtype)}, {"b", VECTOR(TN_U8, 1)}),
                           SAVE(.metadata = &(tn_metadata){"key", "value"}, .metadata_count = dtype % 2));
    add_seed(
        BYTES("{\"__metadata__\":null,\"\":{\"dtype\":\"I16\",\"shape\":[],\"data_offsets\":[0,2]}}||ab"));
    add_seed(BYTES("{\"\\u00e9\\n\":{\"dtype\":\"F8_E4M3\",\"shape\":[1],\"data_offsets\":[2,3]},"
                   "\"arr_0\":{\"dtype\":\"BOOL\",\"shape\":[1,2],\"data_offsets\":[0,2]}}||abc"));
    add_seed(BYTES("{\"z\":{\"dtype\":\"C64\",\"shape\":[1],\"data_offsets\":[0,8]}}||abcdefgh"));
    add_seed(BYTES("{\"a\":{\"dtype\":\"F64\",\"shape\":[0,1152921504606846975],\"data_offsets\":[0,0]}}||"));
}
