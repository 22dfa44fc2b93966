/* Handing a row's calls to a watcher. */
#include "faults/watch.h"

#include "exchange/dlpack_layout.h"

#include <string.h>

enum { ROOM_FOR_RUNS = 1024 };

static const op_case *watched_row;
static watcher *current;

tn_tensor *run_watched(const op_case *row, tn_tensor *const *in, watcher *function) {
    watched_row = row;
    current = function;
    tn_tensor *result = row->run(in);
    current = NULL;
    return result;
}

const char *call_name(const public_call *call) {
    return public_functions[call->function] + strlen("tn_");
}

bool argument_is(const argument *a, const char *type) {
    size_t qualifier = strncmp(a->type, "const ", strlen("const ")) == 0 ? strlen("const ") : 0;
    return strcmp(a->type + qualifier, type) == 0;
}

argument *call_scope(public_call *call) {
    return call->count && argument_is(&call->arguments[0], "tn_scope *") ? &call->arguments[0] : NULL;
}

void *argument_pointer(const argument *a) {
    void *pointer;
    memcpy(&pointer, a->place, sizeof pointer);
    return pointer;
}

void *argument_set(const argument *a, const void *pointer) {
    void *was = argument_pointer(a);
    memcpy(a->place, &pointer, sizeof pointer);
    return was;
}

/* The arguments that stand for several handles. A pointer's count is the argument after it. */
static const struct {
    const char *type, *handle_type;
    size_t item_size, handle_offset;
} runs[] = {
    {"tn_ints", NULL, 0, 0},
    {"tn_tensors", "tn_tensor *", sizeof(tn_tensor *), 0},
    {"tn_index_items", "tn_tensor *", sizeof(tn_index_item), offsetof(tn_index_item, tensor)},
    {"tn_entry *", "tn_tensor *", sizeof(tn_entry), offsetof(tn_entry, tensor)},
    {"tn_sparse *const *", "tn_sparse *", sizeof(tn_sparse *), 0},
};

static void add_pointer(public_call *call, const char *type, const char *name, void *place) {
    assert_true(call->count < MOST_ARGUMENTS);
    argument added = {type, name, place, sizeof(void *)};
    if (argument_pointer(&added)) call->arguments[call->count++] = added;
}

/* Lists what is inside a run, having copied it to `room` so that it can be changed. */
static void open_run(public_call *call, const argument *a, char *room) {
    if (argument_is(a, "tn_tensor **")) add_pointer(call, "tn_tensor *", a->name, argument_pointer(a));
    for (size_t kind = 0; kind < LENGTH(runs); kind++) {
        if (!argument_is(a, runs[kind].type)) continue;
        bool is_struct = !strchr(a->type, '*');
        size_t count = *(size_t *)(is_struct ? (char *)a->place + sizeof(void *) : a[1].place);
        if (is_struct && count) add_pointer(call, "const void *", a->name, a->place);
        if (!runs[kind].handle_type || !count) return;
        assert_true(count * runs[kind].item_size <= ROOM_FOR_RUNS);
        argument_set(a, memcpy(room, argument_pointer(a), count * runs[kind].item_size));
        for (size_t i = 0; i < count; i++)
            add_pointer(call, runs[kind].handle_type, a->name,
                        room + i * runs[kind].item_size + runs[kind].handle_offset);
    }
}

void watch(public_call *call) {
    watcher *function = current;
    if (!function) {
        call->make(call->frame);
        return;
    }
    _Alignas(max_align_t) char rooms[MOST_ARGUMENTS][ROOM_FOR_RUNS];
    for (size_t i = 0, declared = call->count; i < declared; i++)
        open_run(call, &call->arguments[i], rooms[i]);
    current = NULL;
    function(watched_row, call);
    current = function;
}

#define TAKEN(type, member) \
    { #type " *", sizeof(type), offsetof(type, member) }

static const struct {
    const char *type;
    size_t size, release_offset;
} taken_over[] = {
    TAKEN(tn_wrap_options, release),
    TAKEN(tn_source, release),
    TAKEN(tn_runner, release),
    TAKEN(tn_gradient_rule, release),
    TAKEN(struct DLManagedTensor, deleter),
    TAKEN(struct DLManagedTensorVersioned, deleter),
};

int stand_in_releases;

static void count_release(void *context) {
    (void)context;
    stand_in_releases++;
}

argument *call_lend_stand_in(public_call *call, void **original) {
    static _Alignas(max_align_t) char stand_in[256];
    void (*release)(void *) = count_release;
    stand_in_releases = 0;
    for (argument *a = call->arguments; a < call->arguments + call->count; a++)
        for (size_t kind = 0; kind < LENGTH(taken_over); kind++) {
            if (!argument_is(a, taken_over[kind].type) || !argument_pointer(a)) continue;
            assert_true(taken_over[kind].size <= sizeof stand_in);
            *original = argument_set(a, memcpy(stand_in, argument_pointer(a), taken_over[kind].size));
            memcpy(stand_in + taken_over[kind].release_offset, &release, sizeof release);
            return a;
        }
    return NULL;
}
