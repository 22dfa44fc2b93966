/* Saving and loading every format while memory runs out, the disk fails or the process is killed. */
#include "faults/system.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef TENON_ASAN
#include <sanitizer/lsan_interface.h>
#endif

enum { FEW_ROWS = 3, ROWS_FOR_SEVERAL_WRITES = 1000 };

typedef struct {
    const char *name;
    enum { DENSE, MAPPED, SPARSE, COMPRESSED, WITH_METADATA, WITH_TEXT, EDGES, LABELLED_EDGES } manner;
} file_kind;

static const file_kind kinds[] = {
    {"f.npy", DENSE},
    {"f.npy", MAPPED},
    {"f.idx", DENSE},
    {"f.mtx", DENSE},
    {"f.mtx", SPARSE},
    {"f.gguf", WITH_METADATA},
#ifdef TENON_HAVE_ZLIB
    {"f.npy.gz", DENSE},
    {"f.mtx.gz", SPARSE},
#endif
#ifdef TENON_HAVE_LIBZIP
    {"f.npz", DENSE},
    {"f.npz", COMPRESSED},
    {"f.npz", SPARSE},
#endif
#ifdef TENON_HAVE_JANSSON
    {"f.safetensors", WITH_METADATA},
    {"f.safetensors", MAPPED},
#endif
#ifdef TENON_HAVE_LIBCSV
    {"f.csv", DENSE},
    {"f.tsv", DENSE},
    {"f.csv", WITH_TEXT},
    {"f.csv", EDGES},
    {"f.txt", LABELLED_EDGES},
#endif
};

/* The member that is compared. Jansson's buffer grows at its closing quote, as at one in the metadata. */
static const char MEMBER[] = "encoder.layers.0.attn.q.weight";

/* A file that holds `old`, and is to be replaced by `fresh`. */
typedef struct {
    const file_kind *kind;
    const char *path;
    tn_tensor *old, *fresh;
    int descriptors; /* that the process has open */
} job;

static bool is_archive(const job *j) {
    return j->kind->manner != SPARSE &&
           (strstr(j->path, ".npz") || strstr(j->path, ".safetensors") || strstr(j->path, ".gguf"));
}

/* The matrix's columns, after one of text. */
static tn_list *as_table(tn_scope *scope, tn_tensor *t) {
    static const char *const names[] = {"a", "b, c", "=d", "e"};
    tn_list *table = TN_LIST(scope, {"w", tn_zeros(scope, TN_I64, TN_SHAPE(tn_shape(t).values[0]))});
    tn_list_set_categories(scope, table, 0, (tn_categories){(const char *const[]){"two\r\nlines"}, 1});
    for (int64_t i = 0; i < tn_shape(t).values[1]; i++)
        tn_list_append(scope, table, names[i], tn_select(scope, t, 1, i));
    return table;
}

static tn_tensor *as_matrix(tn_scope *scope, tn_list *table) {
    tn_tensor *columns[4];
    size_t count = 0;
    for (; count + 1 < tn_list_count(table) && count < LENGTH(columns); count++)
        columns[count] = tn_list_at(scope, table, count + 1);
    return tn_stack(scope, (tn_tensors){columns, count}, 1);
}

/* An edge for each element, from its row to its column. As labels, the nodes are "n0000" and so on. */
static tn_list *as_edges(tn_scope *scope, tn_tensor *t, bool labelled) {
    size_t nodes = (size_t)(tn_shape(t).values[0] + tn_shape(t).values[1]);
    static char labels[2 * ROWS_FOR_SEVERAL_WRITES][16];
    static const char *strings[2 * ROWS_FOR_SEVERAL_WRITES];
    tn_sparse *a = tn_sparse_from_dense(scope, t);
    tn_list *table = TN_LIST(scope, {"source", tn_astype(scope, tn_sparse_row_indices(scope, a), TN_I64)},
                             {"target", tn_astype(scope, tn_sparse_column_indices(scope, a), TN_I64)},
                             {"weight", tn_sparse_values(scope, a)});
    for (int i = 0; labelled && i < (int)nodes; i++) {
        snprintf(labels[i], sizeof labels[i], "n%04d", i);
        strings[i] = labels[i];
    }
    for (size_t end = 0; labelled && end < 2; end++)
        tn_list_set_categories(scope, table, end, (tn_categories){strings, nodes});
    return table;
}

static tn_tensor *from_edges(tn_scope *scope, const char *path, bool labelled) {
    tn_sparse *a = tn_sparse_load(scope, path, TN_OPTIONS(tn_load_options, .renumber = labelled));
    return tn_sparse_to_dense(
        scope, tn_sparse_from_coo(scope, TN_INFER_SHAPE, tn_sparse_row_indices(scope, a),
                                  tn_sparse_column_indices(scope, a), tn_sparse_values(scope, a)));
}

static void save(tn_scope *scope, const job *j, tn_tensor *t) {
    static const tn_metadata lines[] = {
        {"format", "pt"}, {"fourteen bytes", "\\"}, {"a key of some length", "and a value of more length"}};
    static const char *const names[] = {"a", "b, c", "d", "e"};
    const tn_save_options *options = TN_OPTIONS(
        tn_save_options, .compress = j->kind->manner == COMPRESSED, .metadata = lines,
        .metadata_count = j->kind->manner == WITH_METADATA ? LENGTH(lines) : 0, .column_names = names,
        .column_count = strstr(j->path, ".tsv") ? (size_t)tn_shape(t).values[1] : 0);
    if (j->kind->manner == SPARSE)
        tn_sparse_save(scope, j->path, tn_sparse_from_dense(scope, t), options);
    else if (j->kind->manner == WITH_TEXT)
        tn_save(scope, j->path, as_table(scope, t), options);
    else if (j->kind->manner >= EDGES)
        tn_save(scope, j->path, as_edges(scope, t, j->kind->manner == LABELLED_EDGES), options);
    else if (is_archive(j))
        tn_save(scope, j->path, TN_LIST(scope, {"step", tn_int(scope, 7)}, {MEMBER, t}), options);
    else
        tn_save_tensor(scope, j->path, t, options);
}

static tn_tensor *load(tn_scope *scope, const job *j) {
    if (j->kind->manner == SPARSE) return tn_sparse_to_dense(scope, tn_sparse_load(scope, j->path, NULL));
    if (j->kind->manner == WITH_TEXT) return as_matrix(scope, tn_load_table(scope, j->path, NULL));
    if (j->kind->manner >= EDGES) return from_edges(scope, j->path, j->kind->manner == LABELLED_EDGES);
    tn_list *all = tn_load(scope, j->path, TN_OPTIONS(tn_load_options, .map = j->kind->manner == MAPPED));
    return is_archive(j) ? tn_list_get(scope, all, MEMBER) : tn_list_at(scope, all, 0);
}

/* Counts the entries of a folder, and removes the temporary files among them. */
static int count_and_sweep(const char *path) {
    DIR *folder = opendir(path);
    assert_non_null(folder);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
        if (strncmp(entry->d_name, ".tenon-", strlen(".tenon-")) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    return count;
}

static bool holds(const job *j, tn_tensor *t) {
    tn_mark mark = tn_scope_mark(s);
    bool same = is_same(load(s, j), t);
    tn_error_clear(s);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    return same;
}

static int complaints;

static void expect(bool truth, const job *j, const tn_scope *scope, const char *complaint) {
    if (truth) return;
    print_error("%s (manner %d), %s: %s; status %d: %s\n", j->kind->name, j->kind->manner, fault_text(),
                complaint, tn_error(scope), tn_error_message(scope));
    complaints++;
}

static void expect_nothing_left(const job *j) {
    expect(count_and_sweep(temporary_folder()) == 1, j, s, "a temporary file is left");
    expect(count_and_sweep("/proc/self/fd") == j->descriptors, j, s, "a file is left open");
    expect(ledger_bytes() == 0, j, s, "memory is left");
}

/* After a save in `scope`, which this frees: the new file, or `status` and the old one. */
static void check_save(const job *j, tn_scope *scope, tn_status status) {
    if (tn_error(scope)) {
        expect(tn_error(scope) == status, j, scope, "the wrong status");
        expect(holds(j, j->old), j, scope, "the old file is spoilt");
        tn_error_clear(scope);
    }
    if (scope && status && holds(j, j->old)) save(scope, j, j->fresh);
    expect(!scope || (!tn_error(scope) && holds(j, j->fresh)), j, scope, "the new file is wrong");
    tn_scope_free(scope);
    expect_nothing_left(j);
    save(s, j, j->old);
}

/* With `status` TN_OK, the fault must go unnoticed. */
static void fail_saves(const job *j, fault_kind kind, tn_status status) {
    for (fault f = EACH_FAULT(kind); fault_next(&f) && !(f.lasting && struck_file_call == INTERRUPTED);) {
        tn_scope *scope = kind == SYSTEM_ALLOCATION ? tn_scope_new(NULL) : ledger_scope();
        save(scope, j, j->fresh);
        expect(fault_end() || f.nth > 1, j, scope, "the save has no such step");
        expect(tn_error(scope) || holds(j, j->fresh), j, scope, "a failure went untold");
        check_save(j, scope, status);
    }
    fault_end();
}

static void fail_loads(const job *j, fault_kind kind, tn_status status) {
    save(s, j, j->fresh);
    for (fault f = EACH_FAULT(kind); fault_next(&f) && !(f.lasting && struck_file_call == INTERRUPTED);) {
        tn_scope *scope = kind == SYSTEM_ALLOCATION ? tn_scope_new(NULL) : ledger_scope();
        tn_tensor *t = load(scope, j);
        expect(fault_end() || f.nth > 1, j, scope, "the load has no such step");
        expect(!tn_error(scope) || tn_error(scope) == status, j, scope, "the wrong status");
        tn_error_clear(scope);
        expect(!scope || is_same(t ? t : load(scope, j), j->fresh), j, scope, "the wrong elements");
        tn_scope_free(scope);
        expect_nothing_left(j);
    }
    fault_end();
}

static void for_each_kind(int64_t rows, void (*test)(const job *j)) {
    complaints = 0;
    tn_tensor *old = tensor_of(TN_F64, TN_SHAPE(2, 3), VALUES(1.5, 0, -3, 4, 5, 6));
    tn_tensor *fresh = laid_out(random_tensor(TN_F64, TN_SHAPE(rows, 4), 1, 2), TRANSPOSED);
    for (const file_kind *kind = kinds; kind < kinds + LENGTH(kinds); kind++) {
        job j = {kind, temporary_path(kind->name), old, fresh, count_and_sweep("/proc/self/fd")};
        save(s, &j, old);
        test(&j);
        assert_int_equal(unlink(j.path), 0);
    }
    assert_int_equal(complaints, 0);
}

static void overlook_leaks(bool overlooked) {
#ifdef TENON_ASAN
    (overlooked ? __lsan_disable : __lsan_enable)();
#endif
    (void)overlooked;
}

static void fail_allocations(const job *j) {
    for (fault_kind kind = SCOPE_ALLOCATION; kind <= SYSTEM_ALLOCATION; kind++) {
        /* When its own malloc fails, libzip 1.7 can lose a small block in zip_fopen_index or zip_close. */
        bool libzip_leaks = kind == SYSTEM_ALLOCATION && strstr(j->path, ".npz");
        if (libzip_leaks) overlook_leaks(true);
        save(s, j, j->old);
        fail_saves(j, kind, TN_ERR_MEMORY);
        fail_loads(j, kind, TN_ERR_MEMORY);
        if (libzip_leaks) overlook_leaks(false);
    }
}

TEST(any_allocation_may_fail_even_in_the_libraries_behind_the_formats) {
    for_each_kind(FEW_ROWS, fail_allocations);
    print_message("figure: %ld allocations failed in %zu kinds of file\n", faults_tried(), LENGTH(kinds));
}

static void save_and_load(const job *j) {
    save(s, j, j->fresh);
    assert_same(load(s, j), j->fresh);
}

TEST(an_allocation_that_succeeds_may_leave_errno_set) {
    allocations_leave_errno = true;
    for_each_kind(FEW_ROWS, save_and_load);
    allocations_leave_errno = false;
}

static void fail_file_calls(const job *j) {
    /* zlib gives up when it is interrupted, which a local disk never does to it. */
    bool told = struck_file_call == FAILS || (struck_file_call == INTERRUPTED && strstr(j->path, ".gz"));
    fail_saves(j, FILE_CALL, told ? TN_ERR_IO : TN_OK);
    fail_loads(j, FILE_CALL, told ? TN_ERR_IO : TN_OK);
}

TEST(any_call_on_a_file_may_fail) {
    struck_file_call = FAILS;
    for_each_kind(ROWS_FOR_SEVERAL_WRITES, fail_file_calls);
    print_message("figure: %ld file calls failed\n", faults_tried());
}

TEST(reads_and_writes_that_are_interrupted_or_cut_short_go_on) {
    for (struck_file_call = INTERRUPTED; struck_file_call <= CUT_SHORT; struck_file_call++)
        for_each_kind(FEW_ROWS, fail_file_calls);
    print_message("figure: %ld file calls interrupted or cut short\n", faults_tried());
}

static long full_disks;

/* The kernel's own refusal: a short write, and then an error. */
static void fill_the_disk_at_each_byte(const job *j) {
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    for (rlim_t room = 0, saved = false; !saved; room++, full_disks += !saved) {
        tn_scope *scope = ledger_scope();
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
        save(scope, j, j->fresh);
        setrlimit(RLIMIT_FSIZE, &usual);
        saved = !tn_error(scope);
        expect(saved ? holds(j, j->fresh) : tn_error(scope) == TN_ERR_IO && holds(j, j->old), j, scope,
               "the disk was full");
        tn_scope_free(scope);
        expect_nothing_left(j);
    }
}

TEST(the_disk_may_fill_at_any_byte) {
    signal(SIGXFSZ, SIG_IGN);
    for_each_kind(FEW_ROWS, fill_the_disk_at_each_byte);
    print_message("figure: %ld full disks\n", full_disks);
}

static long kills;

static void kill_at_each_file_call(const job *j) {
    for (long nth = 1, status = 1; status != 0; nth++) {
        pid_t child = fork();
        if (child == 0) {
            fault_begin((fault){FILE_CALL, nth, false});
            save(s, j, j->fresh);
            _exit(tn_error(s));
        }
        int wait_status = -1;
        assert_int_equal(waitpid(child, &wait_status, 0), child);
        status = wait_status;
        assert_true(wait_status == 0 || (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL));
        kills += wait_status != 0;
        expect(holds(j, j->fresh) || (wait_status && holds(j, j->old)), j, s, "a kill left neither file");
        count_and_sweep(temporary_folder());
        expect_nothing_left(j);
        save(s, j, j->old);
    }
}

TEST(a_kill_at_any_point_leaves_the_old_file_or_the_new_and_at_most_hidden_temporary_files) {
    struck_file_call = KILLS;
    for_each_kind(FEW_ROWS, kill_at_each_file_call);
    assert_true(kills > 4 * (long)LENGTH(kinds));
    print_message("figure: %ld kills\n", kills);
}

/* Forks come first, while the process is small. */
RUN_TESTS(CASE(a_kill_at_any_point_leaves_the_old_file_or_the_new_and_at_most_hidden_temporary_files),
          CASE(any_allocation_may_fail_even_in_the_libraries_behind_the_formats),
          CASE(an_allocation_that_succeeds_may_leave_errno_set), CASE(any_call_on_a_file_may_fail),
          CASE(reads_and_writes_that_are_interrupted_or_cut_short_go_on), CASE(the_disk_may_fill_at_any_byte))
