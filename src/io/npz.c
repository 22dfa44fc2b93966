/* NumPy's .npz: a zip archive of .npy files, through libzip. */
#include "io/npz.h"

#include "base/arithmetic.h"
#include "base/ascii.h"

static const char *const suffixes[] = {".npz", NULL};

#ifdef TENON_HAVE_LIBZIP
#include "io/zip_stream.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char SUFFIX[] = ".npy";
enum { SUFFIX_LENGTH = sizeof SUFFIX - 1, LONGEST_NAME = 65535, DEFLATE_LEVEL = 6 };

/* 1 January 1980, the first day that a zip file has, dates every member. So equal data gives equal bytes. */
enum { DOS_EPOCH = 1 << 5 | 1 };

typedef struct {
    handle handle;
    zip_stream stream;
    zip_t *zip;
} archive;

typedef struct {
    handle handle;
    archive *archive;
    zip_file_t *file;
} open_member;

static void archive_destroy(void *object) {
    archive *a = object;
    if (a->zip) zip_discard(a->zip);
}

static archive *archive_open(tn_scope *s, zip_stream stream, int flags) {
    archive *a = handle_new(s, sizeof *a, 0, archive_destroy);
    if (!a) return NULL;
    a->stream = stream;
    a->zip = zip_stream_open(s, &a->stream, flags);
    return a->zip ? a : NULL;
}

static void fail_for_zip(tn_scope *s, archive *a, tn_status status, const char *what) {
    zip_stream_fail(s, &a->stream, status, what, zip_get_error(a->zip));
}

static void list_members(tn_scope *s, tn_file *file, archive *a) {
    char *name = scope_scratch(s, LONGEST_NAME + 1, 1);
    tn_tensor *unused = tn_bool(s, false);
    uint64_t left = (uint64_t)file->bytes;
    for (int64_t i = 0; i < zip_get_num_entries(a->zip, 0) && scope_ok(s); i++) {
        zip_stat_t entry;
        if (zip_stat_index(a->zip, (uint64_t)i, 0, &entry) != 0) {
            fail_for_zip(s, a, TN_ERR_FORMAT, "cannot list the archive");
            return;
        }
        /* Members that share their bytes could expand without bound. */
        if (__builtin_sub_overflow(left, entry.comp_size, &left))
            tn_fail(s, TN_ERR_FORMAT, "the members overlap, or claim more bytes than the file holds");
        size_t length = strlen(entry.name) - (name_ends_with(entry.name, SUFFIX) ? SUFFIX_LENGTH : 0);
        snprintf(name, LONGEST_NAME + 1, "%.*s", (int)length, entry.name);
        tn_list_append(s, file->members, name, unused);
    }
}

static void open_file(tn_scope *s, tn_file *file) {
    archive *a =
        archive_open(s, (zip_stream){file->descriptor, file->content, .size = file->bytes}, ZIP_RDONLY);
    if (!a) return;
    file->state = handle_retain(a);
    list_members(s, file, a);
    file->sparse = scipy_is_sparse(file);
}

static int64_t decode(tn_scope *s, void *state, char *out, int64_t bytes) {
    const open_member *member = state;
    errno = 0;
    int64_t got = zip_fread(member->file, out, (uint64_t)bytes);
    /* After a failed read libzip may give what it had so far, and no error. */
    if (got < 0 || member->archive->stream.error)
        zip_stream_fail(s, &member->archive->stream, TN_ERR_FORMAT, "the archive is damaged",
                        zip_file_get_error(member->file));
    return larger(got, 0);
}

static void member_destroy(void *object) {
    const open_member *member = object;
    if (member->file) zip_fclose(member->file);
    tn_release(member->archive);
}

source *npz_open_member(tn_scope *s, tn_file *file, size_t index) {
    archive *a = file->state;
    source *in = source_open(s, file);
    open_member *member = handle_new(s, sizeof *member, 0, member_destroy);
    if (!member) return NULL;
    member->archive = handle_retain(a);
    in->state = handle_retain(member);
    in->decode = decode;
    in->close = tn_release;
    zip_stat_t entry;
    errno = 0;
    if (zip_stat_index(a->zip, index, 0, &entry) != 0 ||
        !(member->file = zip_fopen_index(a->zip, index, 0))) {
        fail_for_zip(s, a, TN_ERR_FORMAT, "cannot be unpacked");
        return NULL;
    }
    bool stored = entry.comp_method == ZIP_CM_STORE;
    if (!name_ends_with(entry.name, SUFFIX))
        tn_fail(s, TN_ERR_DTYPE, "members that are not .npy files are not supported");
    if (!stored && entry.comp_method != ZIP_CM_DEFLATE)
        tn_fail(s, TN_ERR_UNSUPPORTED, "compressed by method %d, and only deflate is known",
                entry.comp_method);
    if (entry.size / (stored ? 1 : DEFLATE_BEST_RATIO) > entry.comp_size)
        tn_fail(s, TN_ERR_FORMAT,
                "claims %" PRIu64 " bytes, which its %" PRIu64 " in the archive cannot hold",
                (uint64_t)entry.size, (uint64_t)entry.comp_size);
    in->end = (int64_t)entry.size;
    return scope_ok(s) ? in : NULL;
}

static tn_tensor *read_member(tn_scope *s, tn_file *file, size_t index, bool outline) {
    return npy_read(s, npz_open_member(s, file, index), outline);
}

/* libzip asks for the members' bytes as it closes the archive, one member after another. */
typedef struct {
    tn_scope *s;
    sink *out;
    const tn_save_options *options;
    tn_mark mark; /* below the slab in use */
    char header[NPY_WRITTEN_HEADER];
    const char *next, *end; /* what is left of the header or the slab */
    tn_tensor *tensor;      /* of the member being written, as array_in_slabs gave it */
    int64_t done;
} archive_writer;

typedef struct {
    archive_writer *writer;
    const char *name;
    tn_tensor *tensor;
    tn_dtype dtype;
    npy_type type;
    tn_ints shape;
} member_writer;

static int64_t produce(const member_writer *member, char *out, int64_t room) {
    archive_writer *w = member->writer;
    if (w->next == w->end && w->done < tn_count(member->tensor)) {
        if (!w->done) w->tensor = array_in_slabs(w->s, member->tensor);
        tn_scope_tidy(w->s, w->mark, TN_KEEP(w->tensor));
        array_slab slab = array_slab_at(w->s, w->tensor, member->dtype, w->done, ARRAY_SLAB);
        scope_add_context(w->s, "member '%.200s'", member->name);
        if (!slab.count) return -1;
        w->next = slab.data;
        w->end = w->next + slab.bytes;
        w->done += slab.count;
        progress_report(&w->options->progress, w->done, tn_count(member->tensor));
    }
    int64_t bytes = smaller(room, w->end - w->next);
    if (!sink_pace(w->s, w->out, (size_t)bytes)) return -1;
    memcpy(out, w->next, (size_t)bytes);
    w->next += bytes;
    return bytes;
}

static zip_int64_t serve_member(void *context, void *data, zip_uint64_t room, zip_source_cmd_t command) {
    const member_writer *member = context;
    archive_writer *w = member->writer;
    char header[NPY_WRITTEN_HEADER];
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        ((zip_stat_t *)data)->size = npy_format_header(header, member->type, member->shape) +
                                     (uint64_t)tn_count(member->tensor) * tn_dtype_size(member->dtype);
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_OPEN:
        w->next = w->header;
        w->end = w->header + npy_format_header(w->header, member->type, member->shape);
        w->done = 0;
        return 0;
    case ZIP_SOURCE_READ: return produce(member, data, (int64_t)room);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_READ}, data, room);
    default: return 0;
    }
}

static void add_member(tn_scope *s, archive *a, const char *name, member_writer *member) {
    zip_t *zip = a->zip;
    size_t size = strlen(name) + sizeof SUFFIX;
    if (size - 1 > LONGEST_NAME) tn_fail(s, TN_ERR_LIMIT, "the name is longer than a zip file allows");
    char *file_name = scope_scratch(s, size, 1);
    if (!file_name) return;
    snprintf(file_name, size, "%s%s", name, SUFFIX);
    errno = 0;
    zip_source_t *bytes = zip_source_function(zip, serve_member, member);
    int64_t index = bytes ? zip_file_add(zip, file_name, bytes, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0) zip_source_free(bytes);
    bool deflate = member->writer->options->compress;
    if (index < 0 ||
        zip_set_file_compression(zip, (uint64_t)index, deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                 deflate ? DEFLATE_LEVEL : 0) != 0 ||
        zip_file_set_dostime(zip, (uint64_t)index, 0, DOS_EPOCH, 0) != 0)
        fail_for_zip(s, a, TN_ERR_ARGUMENT, "cannot be added");
}

void npz_write(tn_scope *s, sink *out, tn_list *tensors, const char *string, const tn_save_options *options) {
    if (tn_list_count(tensors) == 0) { /* libzip would remove the file */
        static const char empty_archive[22] = "PK\5\6";
        sink_write(s, out, empty_archive, sizeof empty_archive);
        return;
    }
    archive_writer writer = {.s = s, .out = out, .options = options};
    member_writer *members = scope_scratch(s, tn_list_count(tensors), sizeof *members);
    archive *a = archive_open(s, (zip_stream){.descriptor = out->descriptor}, ZIP_TRUNCATE);
    if (!a) return;
    for (size_t i = 0; i < tn_list_count(tensors); i++) {
        const char *name = tn_list_name(tensors, i);
        tn_tensor *t = tn_list_at(s, tensors, i);
        if (!t) break;
        tn_dtype dtype = convert_member_dtype(t, options->dtype);
        members[i] = (member_writer){&writer, name, t, dtype, npy_type_of(s, dtype), tn_shape(t)};
        if (string && strcmp(name, string) == 0) {
            snprintf(members[i].type.text, sizeof members[i].type.text, "|S%" PRId64, tn_count(t));
            members[i].shape = TN_SCALAR;
        }
        add_member(s, a, name, &members[i]);
        scope_add_context(s, "member '%.200s'", name);
    }
    writer.mark = tn_scope_mark(s);
    errno = 0;
    if (!scope_ok(s) || zip_close(a->zip) != 0) {
        if (scope_ok(s)) fail_for_zip(s, a, TN_ERR_IO, "cannot write");
        zip_discard(a->zip);
    }
    a->zip = NULL; /* it refers to `writer`, and so must not wait for the scope */
}

static void write_file(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    npz_write(s, out, tensors, NULL, options);
}
#endif

const file_format npz_format = {
    .name = ".npz",
    .suffixes = suffixes,
    .archive = true,
#ifdef TENON_HAVE_LIBZIP
    .open = open_file,
    .read = read_member,
    .outline_sparse = scipy_outline,
    .read_sparse = scipy_read,
    .write = write_file,
    .write_sparse = scipy_write,
#else
    .missing = "libzip-dev (Debian) or libzip (Homebrew)",
#endif
};
