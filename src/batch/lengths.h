/* Which entry of a source's samples gives their length, for a mask and for buckets. */
#ifndef TENON_BATCH_LENGTHS_H
#define TENON_BATCH_LENGTHS_H

#include <tenon/signature.h>

/* What an epoch's samples have shown so far. All zero at its start. */
typedef struct {
    tn_signature *first; /* of the first sample; a reference */
    size_t entry;        /* the first whose length has varied, or else the first that has an axis */
    bool has_varied;     /* of `entry` */
    bool is_open; /* an entry before that one, or any if none has varied, may yet prove to be the one */
} length_survey;

/* Takes note of a sample. */
void survey_add(tn_scope *s, length_survey *survey, tn_list *sample);

void survey_clear(length_survey *survey);

/* The index in `sample` of the entry that gives its length; past the last if none has an axis. */
size_t survey_entry(const length_survey *survey, const tn_signature *sample);

#endif
