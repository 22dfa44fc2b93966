/*
 * The input is three bytes that choose the options, and then a gzipped file, or a plain one to pack into two
 * members of gzip. The latter must load as it does unpacked.
 */
#include "fuzz/packing.h"

enum { PACKS = 1, MOST_PADDING = 4, ROOM_FOR_HEADERS = 64 };

static const tn_file_format formats[] = {TN_FILE_NPY, TN_FILE_IDX, TN_FILE_MTX};

static void append_member(buffer *b, bytes content, size_t padding) {
    append(b, BYTES("\x1f\x8b\x08\0\0\0\0\0\0\3"));
    append_deflated(b, content);
    append_number(b, checksum(content), 4);
    append_number(b, content.length, 4);
    append_number(b, 0, padding);
}

static bytes packed(bytes content, size_t cut, size_t padding) {
    buffer b = buffer_new(content.length + ROOM_FOR_HEADERS);
    append_member(&b, (bytes){content.data, cut}, padding);
    append_member(&b, (bytes){content.data + cut, content.length - cut}, padding);
    return buffer_bytes(b);
}

void fuzz(tn_scope *capped, bytes input) {
    int flags = choose(&input, 2 * MOST_PADDING);
    tn_load_options options = {.size = sizeof options, .format = formats[choose(&input, LENGTH(formats))]};
    size_t cut = (size_t)choose(&input, 256);
    if (!(flags & PACKS)) {
        check_file(capped, input, options);
        return;
    }
    const char *path = put_bytes("input", packed(input, cut % (input.length + 1), (size_t)flags / 2));
    tn_tensor *t = tn_load_tensor(capped, path, &options);
    if (!refused(capped, path)) assert_alike(t, tn_load_tensor(s, put_bytes("plain", input), &options), 0);
}

void make_seeds(void) {
    tn_tensor *t = random_tensor(TN_I16, TN_SHAPE(2, 3), 0, 9);
    const char *plain = temporary_path("plain"), *gzipped = temporary_path("saved.gz");
    for (size_t i = 0; i < LENGTH(formats); i++) {
        tn_save_tensor(s, plain, t, SAVE(.format = formats[i]));
        tn_save_tensor(s, gzipped, t, SAVE(.format = formats[i]));
        /* The packing must be sound, or no content would be reached. */
        assert_non_null(tn_load_tensor(s, put_bytes("seed", packed(content_of(plain), 5, i)),
                                       LOAD(.format = formats[i])));
        for (int packs = 0; packs <= PACKS; packs++) {
            bytes parts[] = {{(char[]){(char)packs, (char)i, 5}, 3}, content_of(packs ? plain : gzipped)};
            add_seed(content_of(put_parts("seed", parts, LENGTH(parts))));
        }
    }
}
