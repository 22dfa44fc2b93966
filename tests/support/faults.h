/*
 * Failing the Nth step of some kind, for every N: first that step alone, then it and all that follow.
 *
 *     for (fault f = {SCOPE_ALLOCATION}; fault_next(&f);) {
 *         ...the work...
 *         bool struck = fault_end();
 *     }
 */
#ifndef TENON_TESTS_FAULTS_H
#define TENON_TESTS_FAULTS_H

#include "support/testing.h"

/* The middle three strike only in programs that are linked with faults/system.c. The last counts polls. */
typedef enum { SCOPE_ALLOCATION = 1, SYSTEM_ALLOCATION, FILE_CALL, THREAD_START, CANCELLATION } fault_kind;

typedef struct {
    fault_kind kind;
    long nth; /* from 1 */
    bool lasting;
} fault;

#define EACH_FAULT(of_kind) \
    { .kind = (of_kind) }

/* Sets one fault. Steps are counted from now, on every thread. */
void fault_begin(fault f);

/* Moves on to the next fault and sets it. False once the work has outlasted both kinds of fault. */
bool fault_next(fault *f);

/* Takes the fault away, and tells whether the work reached it. */
bool fault_end(void);

/* Counts a step, and tells whether it is to fail. */
bool fault_strikes(fault_kind kind);

/* The last fault in words, for a message. */
const char *fault_text(void);

/* How many faults have struck since this was last asked. Fails the test if none has. */
long faults_tried(void);

/* An allocator whose calls are the steps of SCOPE_ALLOCATION. Its addresses are odd, as they may be. */
extern const tn_allocator ledger;

tn_scope *ledger_scope(void);

/* What it has given out and not got back. */
long ledger_bytes(void);

/* Each row must fail with `status`, leak nothing, and then give the right result in the same scope. */
typedef struct {
    fault_kind kind;
    tn_status status;
    tn_scope *(*new_scope)(void); /* whose memory is the ledger's */
    bool may_go_unnoticed;        /* a row may give the right result instead of failing */
} sweep;

/* Both return how many faults struck. */
long sweep_small_cases(const sweep *how);
long sweep_large_cases(const sweep *how);

#endif
