/*
 * What the harnesses share. Each file in harnesses/ defines the first two functions, and is linked both with
 * libfuzzer.c, to search for faults, and with replay.c, as a test.
 */
#ifndef TENON_TESTS_FUZZ_H
#define TENON_TESTS_FUZZ_H

#include "io/files.h"

/* Gives the input to the library in `capped`, and checks what comes back in `s`, which has no cap. */
void fuzz(tn_scope *capped, bytes input);

/* Calls add_seed with each input that the search starts from. */
void make_seeds(void);

void add_seed(bytes input);

/* Calls `fuzz` with new scopes, and checks that the cap held and that all memory came back. */
void run_input(bytes input);

/* Takes the input's first byte, as a number below `bound`; 0 once there is none. */
int choose(bytes *input, int bound);

/* Takes the input up to `mark`, or all of it, and moves past the mark. */
bytes take_until(bytes *input, const char *mark);

/* Every dtype is from 1 to this. */
#define LAST_DTYPE TN_F8_E5M2

/* Six random digits, in two rows. */
tn_tensor *small_tensor(tn_dtype dtype);

/* The same values, in a dtype that values_of reads. */
tn_tensor *comparable(tn_tensor *t);

/* As assert_near, for every dtype and encoding. */
void assert_alike(tn_tensor *got, tn_tensor *expected, double tolerance);

/* The input up to its first NUL, in a block of exactly that size. */
const char *as_text(bytes input);

/* Whether the scope has failed. If so, checks that the message is one line that has `words`, and clears it.
 */
bool refused(tn_scope *scope, const char *words);

/* Loads a file. Whatever loads must fit its signature, be the same when mapped, and survive being saved. */
void check_file(tn_scope *capped, bytes content, tn_load_options options);

/* Adds as a seed the file that tn_save writes under this name. */
void add_saved_seed(const char *name, tn_list *tensors, const tn_save_options *options);

#endif
