/*
 * The input is a byte that chooses the options, and then a .npz file, or the members to pack into a sound
 * one. Each of those is "name:dtype:shape:elements|", which leaves the rest of a header to the harness of
 * .npy.
 */
#include "fuzz/packing.h"

#include <stdlib.h>

enum { PACKS = 1, DEFLATES = 2, FITS = 4, SKIPS = 8, MISSTATES = 16, FLAG_BITS = 5 };
enum { MOST_MEMBERS = 8, MOST_PADDED = 256, LONGEST_HEADER = 160, ROOM_FOR_HEADERS = 128 + LONGEST_HEADER };

/* What a member's own header and its entry in the directory have in common. */
static void append_description(buffer *b, int flags, bytes name, bytes content) {
    append_number(b, 20, 4); /* the version, and no flags */
    append_number(b, flags & DEFLATES ? 8 : 0, 2);
    append_number(b, 0, 4); /* the time */
    append_number(b, checksum(content), 4);
    append_number(b, content.length + (flags & DEFLATES ? DEFLATE_OVERHEAD : 0), 4);
    append_number(b, flags & MISSTATES ? content.length << (flags >> FLAG_BITS) >> 1 : content.length, 4);
    append_number(b, name.length, 4); /* and no extra field */
}

static size_t product_of_numbers(bytes text) {
    size_t product = 1;
    for (char *at = (char *)as_text(text); *(at += strcspn(at, "0123456789"));)
        product *= (size_t)strtoull(at, &at, 10);
    return product;
}

/* Elements that do not fit the header are cut or padded, or no change of shape or dtype would get far. */
static bytes npy_of(bytes member, int flags) {
    bytes dtype = take_until(&member, ":"), shape = take_until(&member, ":");
    size_t wanted = product_of_numbers(dtype) * product_of_numbers(shape);
    if (!(flags & FITS) || wanted > MOST_PADDED) wanted = member.length;
    char header[LONGEST_HEADER];
    snprintf(header, sizeof header, "{'descr':'%s','fortran_order':False,'shape':(%s)}", as_text(dtype),
             as_text(shape));
    buffer b = buffer_new(10 + strlen(header) + wanted);
    append(&b, BYTES("\x93NUMPY\1\0"));
    append_number(&b, strlen(header), 2);
    append(&b, (bytes){header, strlen(header)});
    append(&b, (bytes){member.data, wanted < member.length ? wanted : member.length});
    return (bytes){b.data, b.room};
}

static bytes file_name(bytes name) {
    if (memchr(name.data, '.', name.length)) return name;
    buffer b = buffer_new(name.length + strlen(".npy"));
    append(&b, name);
    append(&b, BYTES(".npy"));
    return buffer_bytes(b);
}

static bytes archive_of(bytes members, int flags) {
    size_t room = 2 * members.length + MOST_MEMBERS * (ROOM_FOR_HEADERS + MOST_PADDED), count = 0;
    buffer zip = buffer_new(room), directory = buffer_new(room);
    for (; members.length && count < MOST_MEMBERS; count++) {
        bytes member = take_until(&members, "|"), name = file_name(take_until(&member, ":"));
        bytes content = npy_of(member, flags);
        append(&directory, BYTES("PK\1\2\24\0"));
        append_description(&directory, flags, name, content);
        append(&directory, (bytes){(char[10]){0}, 10}); /* no comment, disk or attributes */
        append_number(&directory, zip.length, 4);
        append(&directory, name);

        append(&zip, BYTES("PK\3\4"));
        append_description(&zip, flags, name, content);
        append(&zip, name);
        (flags & DEFLATES ? append_deflated : append)(&zip, content);
    }
    size_t start = zip.length;
    append(&zip, buffer_bytes(directory));
    append(&zip, BYTES("PK\5\6\0\0\0\0"));
    append_number(&zip, count << 16 | count, 4);
    append_number(&zip, directory.length, 4);
    append_number(&zip, start, 6); /* and no comment */
    return buffer_bytes(zip);
}

void fuzz(tn_scope *capped, bytes input) {
    int flags = choose(&input, 256);
    check_file(capped, flags & PACKS ? archive_of(input, flags) : input,
               (tn_load_options){.format = TN_FILE_NPZ, .skip_unsupported = flags & SKIPS});
}

static void add_with_flags(char flags, bytes rest) {
    add_seed(content_of(put_parts("seed", (bytes[]){{&flags, 1}, rest}, 2)));
}

/* The packing must be sound, or no member would be reached. */
static void add_members(bytes members) {
    static int count;
    int flags = PACKS | FITS | (count++ % 2 ? DEFLATES : 0);
    tn_file *file = tn_file_open(s, put_bytes("seed.npz", archive_of(members, flags)), NULL);
    assert_non_null(tn_file_is_sparse(file) ? (void *)tn_file_read_sparse(s, file)
                                            : tn_file_read(s, file, 0));
    add_with_flags((char)flags, members);
}

#define SPARSE(format) "format:S3::" format "|shape:i1:2:\2\4|"
#define COMPRESSED "indptr:i1:3:\0\1\2|indices:i1:2:\1\0|"

void make_seeds(void) {
    add_members(BYTES("a:<i2:2,1:abcd|arr_0:<c8::abcdefgh|\xc3\xa9:O:0:|b.txt:b1:1:"));
    add_members(BYTES(SPARSE("csr") COMPRESSED "data:<f4:2:abcdefgh"));
    add_members(BYTES(SPARSE("bsr") COMPRESSED "data:u1:2,1,2:abcd"));
    add_members(BYTES(SPARSE("csc") "indptr:i1:5:\0\1\1\1\1|indices:<i8:1:\1|data:b1:1:\1"));
    add_members(BYTES(SPARSE("coo") "coords:i1:2,2:\1\1\3\3|data:i1:2:ab"));
    add_members(BYTES(SPARSE("dia") "offsets:i1:2:\xff\1|data:i1:2,3:abcdef"));
    add_members(
        BYTES("format:S3::coo|shape:<i8:2:abcdefgh\2|row:<u4:1:abcd|col:u1:1:\1|data:>f8:1:abcdefgh"));

    const char *path = temporary_path("saved.npz");
    for (int compress = 0; compress < 2; compress++) {
        tn_tensor *t = tn_eye(s, TN_I8, 2, 3, 0);
        tn_save(s, path, TN_LIST(s, {"a", t}, {"b", VECTOR(TN_F32, 1)}), SAVE(.compress = compress));
        add_with_flags(0, content_of(path));
        tn_sparse_save(s, path, tn_sparse_from_dense(s, t), SAVE(.compress = compress));
        add_with_flags(0, content_of(path));
    }
}
