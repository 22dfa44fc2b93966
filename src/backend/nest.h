/* The loops that a program's shape comes down to, once its axes have been ordered and merged. */
#ifndef TENON_BACKEND_NEST_H
#define TENON_BACKEND_NEST_H

#include "backend/program.h"

enum {
    NEST_OPERANDS = PROGRAM_INPUTS + PROGRAM_OUTPUTS, /* the inputs, and then the outputs */
    NEST_AXES = TN_MAX_RANK + 2,
};

typedef struct {
    int64_t size;
    int64_t strides[NEST_OPERANDS]; /* in bytes */
} nest_axis;

typedef struct {
    int operand_count;
    char *bases[NEST_OPERANDS];
    int64_t element_sizes[NEST_OPERANDS];
    int rank;
    nest_axis axes[NEST_AXES]; /* the slowest first */
} nest;

/* For a map: follows the first output through memory. Has at least `lowest_rank` axes, which is 1 or 2. */
void nest_for_map(nest *n, const program *p, int lowest_rank);

/* For walking tensors together in row-major order, over the shape of the first. Makes `p`, which has no
 * steps, and at least two axes. */
void nest_in_order(nest *n, program *p, tn_tensor *const *tensors, int count);

typedef struct {
    int kept_rank;          /* the kept axes come first; there is at least one of them, and one reduced */
    bool reduces_innermost; /* whether neighbours in the largest input's memory go to one result */
} nest_split;

/* For a reduction: follows the largest input through memory, within each sort of axis. */
nest_split nest_for_reduction(nest *n, const program *p);

void nest_copy_axis(const nest *n, nest_axis *to, const nest_axis *from);
void nest_move_axis(nest *n, int from, int to);

/* The product of the sizes of axes [begin, end). */
int64_t nest_count(const nest *n, int begin, int end);

#endif
