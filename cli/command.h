/* What the subcommands of `tenon` share. */
#ifndef TENON_CLI_COMMAND_H
#define TENON_CLI_COMMAND_H

#include "os/command.h"
#include "os/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <tenon/tenon.h>

/* Exit statuses, as diff has them. */
enum { FINE = 0, DIFFERENT = 1, TROUBLE = 2 };

/* The command line: options.c */

typedef struct {
    char **operands;
    int count;
    tn_load_options load;
    tn_scope_options scope;
    const char *slice, *output, *ids;
    double rtol, atol;
    int64_t batch_size;
    tn_encoding quantize;
    const char **kept; /* the outputs wanted of a model */
    size_t kept_count;
    tn_sample_options sampling;
    uint64_t seed;
    int64_t max_tokens; /* 0 for no limit */
    const char *system;
    bool help, json, all, compress, dense, sparse, table, profile, chat, no_thinking;
} request;

typedef struct {
    const char *name, *operands, *summary;
    int fewest, most;     /* operands */
    const char *options;  /* the letters of its own, in the table in options.c */
    bool reads_no_arrays; /* and so has none of the options for that */
    const char *details, *examples;
    /* Returns the exit status, which is TROUBLE anyway if it leaves an error in the scope. */
    int (*run)(tn_scope *s, const request *r);
} command;

extern const command info_command, show_command, diff_command, convert_command, eval_command, plot_command,
    run_command, generate_command;

/* arguments[0] is the subcommand's name. The request points into the arguments and the scope. */
request parse_request(tn_scope *s, const command *c, int count, char **arguments);

void print_options(const command *c);

/* What files hold: input.c */

/* One of the two is set. */
typedef struct {
    tn_tensor *dense;
    tn_sparse *sparse;
} array;

/* A file whose arrays are read one at a time, and which is opened once, since it may be a pipe. A sparse
 * matrix is one array with no name. */
typedef struct {
    const char *path;
    bool skip_unsupported;
    tn_file *file;
    size_t count;
    bool keep_encoded; /* may be set; otherwise a quantised tensor is read as its values */
    tn_list *table;    /* if set, its columns are the arrays */
    tn_tensor *matrix; /* a CSV file's, if it has been read */
} input;

input input_open(tn_scope *s, const char *path, const tn_load_options *options);

/* Makes the input's arrays its columns if `wanted`, if it is a CSV file that is no matrix, or a saved table.
 */
void input_find_table(tn_scope *s, input *in, bool wanted);

const char *input_name(const input *in, size_t index);                /* "" for none */
int64_t input_find(const input *in, const char *name);                /* -1 for none */
size_t input_require(tn_scope *s, const input *in, const char *name); /* the same, or an error */
array input_read(tn_scope *s, const input *in, size_t index);
array input_read_named(tn_scope *s, const input *in, const char *name); /* with NULL, the only one */

/* Whether the scope's error is that a member is of a dtype or an encoding that Tenon lacks. */
bool input_lacks_kind(const tn_scope *s, const input *in);

/* Forgets the scope's error if it is about a member of a kind that is to be skipped. */
bool input_skipped(tn_scope *s, const input *in);

/* The array called `name`, or with NULL the only one. */
array read_one(tn_scope *s, const char *path, const char *name, const tn_load_options *options);

typedef struct {
    const char *name;
    array array;
} variable;

bool is_there(const char *path);

/* From NAME=FILE or NAME=FILE:MEMBER, which is cut up in place. */
variable read_variable(tn_scope *s, char *text, const tn_load_options *options);

/* Ending cleanly: signals.c */

/* Around the work in `s`. The end gives the process any signal that was deferred. */
void signals_begin(tn_scope *s);
void signals_end(tn_scope *s);

/* Before saving: a signal to stop now cancels the work, so that its temporary file is removed first. */
void signals_defer(tn_scope *s);

/*
 * Stops deferring, and returns whether no signal waits to end the process. With `forgive_interrupt`, SIGINT
 * has only stopped the work that was in progress.
 */
bool signals_admit(tn_scope *s, bool forgive_interrupt);

/* The inputs that may be mapped. If one has changed, a poll cancels the work, and a check makes that its
 * error. */
void watch_add(const char *path);
void watch_poll(void);
void watch_check(tn_scope *s);
void watch_forget(void);

/* Dense and sparse alike: arrays.c */

/* Called before the work, so that a mistaken name costs no time. */
void require_output_format(tn_scope *s, const char *path);

bool is_archive(tn_file_format format);
bool is_table(tn_file_format format);

/* A sparse matrix is made dense unless the format of `path` can hold it. */
void save_array(tn_scope *s, const char *path, array a, const tn_save_options *options);

tn_ints array_shape(array a);
bool same_shape(array a, array b);
tn_tensor *array_dense(tn_scope *s, array a);

/* `a`, coalesced, with stored zeros wherever only `other` has entries. */
tn_sparse *sparse_on_union(tn_scope *s, tn_sparse *a, tn_sparse *other);

/*
 * A sparse matrix's stored values, or all of a tensor's, as a vector. A quantised matrix may stay as it is,
 * for piece_at to decode.
 */
tn_tensor *array_values(tn_scope *s, array a);

/* Up to PIECE elements of a vector, so that a mapped file of any size takes little memory. Shows progress. */
tn_tensor *piece_at(tn_scope *s, tn_tensor *vector, int64_t first);
enum { PIECE = 1 << 18 };

/* Uninitialised memory that the scope owns. */
void *items_of(tn_scope *s, size_t count, size_t size);

/* Metadata: metadata.c */

/* A line for each entry, with a long value cut short. */
void list_metadata(const tn_file *file);

void print_metadata(tn_scope *s, const request *r, const tn_typed_metadata *entry);

typedef struct {
    bool all, arrays, nuls;
} metadata_losses;

/* Gives the options what the format `to` can hold of the file's metadata. */
metadata_losses pass_metadata(tn_scope *s, const tn_file *file, tn_file_format to, tn_save_options *o);

/* By text such as "0, 2:5, ...", which may be NULL: slice.c */
array slice_array(tn_scope *s, array a, const char *text);

/* To standard output; without `all`, only the ends of a large one: show.c */
void print_array(tn_scope *s, array a, bool all);

/* Rows under their columns' names, or with `name` one column; the request may slice them: show_table.c */
void print_table(tn_scope *s, const request *r, tn_list *table, const char *name);

/* The terminal: terminal.c */

typedef struct {
    char text[TN_MAX_RANK * 24];
} label;

label ints_label(tn_ints ints);                    /* "[2, 3]" */
label value_label(tn_scope *s, tn_tensor *scalar); /* with the digits that its dtype needs */

/* Prints a name or a path with '?' for each control character, and returns about how wide it was. */
int print_name(const char *name);
int print_plain(const char *text, size_t length); /* the same for any bytes */
void print_lines(tn_string text);                 /* the same, but line breaks and tabs stay */

/* The start of `text` that has at most `most` characters, and how many it has. */
tn_string text_start(const char *text, int most, int *characters);

/* Prints the scope's error, if it has one, and clears it. Returns whether it had. */
bool report_error(tn_scope *s);

/* Progress: progress.c */

double clock_seconds(void); /* from no point in particular */

/* A bar on standard error, if that is a terminal and the work has taken a while. It also polls the watch. */
extern const tn_progress progress_bar;
void progress_erase(void);

#endif
