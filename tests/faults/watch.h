/*
 * Stepping into the calls that a row of the table of operations makes. A watcher gets each one with its
 * arguments, and may spoil them and make it as often as it likes. So every function is tried among arguments
 * that are otherwise good, and none needs a test of its own.
 */
#ifndef TENON_TESTS_FAULTS_WATCH_H
#define TENON_TESTS_FAULTS_WATCH_H

#include "support/cases.h"

enum { MOST_ARGUMENTS = 24, MOST_FUNCTIONS = 1024 };

typedef struct {
    const char *type, *name; /* as the header spells them */
    void *place;
    size_t size;
} argument;

#define ARGUMENT(type, owner, member) \
    { type, #member, &(owner).member, sizeof(owner).member }

typedef struct {
    size_t function;           /* its place in public_functions */
    void (*make)(void *frame); /* reads the arguments and sets the result */
    void *frame;
    argument result;
    size_t count;
    argument arguments[MOST_ARGUMENTS]; /* after the declared ones, the pointers and handles in any runs */
} public_call;

/* Everything that the headers declare, and then NULL. */
extern const char *const public_functions[];

/* It must end by making the call as it was given, or the row cannot go on. Its own calls are not watched. */
typedef void watcher(const op_case *row, public_call *call);

/* Runs a row in the scope `s`. */
tn_tensor *run_watched(const op_case *row, tn_tensor *const *in, watcher *function);

/* For the generated wrappers. */
void watch(public_call *call);

const char *call_name(const public_call *call);

/* The call's scope, or NULL if it takes none. */
argument *call_scope(public_call *call);

bool argument_is(const argument *a, const char *type);
void *argument_pointer(const argument *a);

/* Returns what it was. */
void *argument_set(const argument *a, const void *pointer);

/*
 * Some calls take over an argument, and must release it once even when they fail. This gives such a call a
 * stand-in, whose releases are counted from 0 in `stand_in_releases`. Returns the argument, or NULL if there
 * is none; its value must be put back from `original`.
 */
argument *call_lend_stand_in(public_call *call, void **original);
extern int stand_in_releases;

#endif
