/* Telling the entry whose length varies from those of a fixed size, such as a one-hot label. */
#include "batch/lengths.h"

#include "base/handle.h"
#include "base/scope.h"

static bool has_axis(const tn_signature *sample, size_t index) {
    const tn_signature_entry *entry = tn_signature_at(sample, index);
    return entry && entry->shape.count;
}

/* -1 for an entry that is missing or has no axis. */
static int64_t length_at(const tn_signature *sample, size_t index) {
    return has_axis(sample, index) ? tn_signature_at(sample, index)->shape.values[0] : -1;
}

static size_t first_with_axis(const tn_signature *sample) {
    size_t index = 0;
    while (index < tn_signature_count(sample) && !has_axis(sample, index))
        index++;
    return index;
}

static bool is_settled(const length_survey *survey) {
    return survey->has_varied && survey->entry == first_with_axis(survey->first);
}

void survey_add(tn_scope *s, length_survey *survey, tn_list *sample) {
    if (is_settled(survey)) return;
    tn_signature *seen = tn_list_signature(s, sample);
    if (!seen) return;
    size_t count = tn_signature_count(seen), leading = first_with_axis(seen);
    if (!survey->first) *survey = (length_survey){.first = handle_retain(seen), .entry = leading};
    for (size_t i = 0; i < (survey->has_varied ? survey->entry : count); i++) {
        int64_t length = length_at(seen, i), before = length_at(survey->first, i);
        if (length < 0 || before < 0 || length == before) continue;
        survey->entry = i;
        survey->has_varied = true;
    }
    /* Among entries that are all as long as each other, the choice makes no difference. */
    for (size_t i = leading; i < count; i++)
        survey->is_open |= length_at(seen, i) >= 0 && length_at(seen, i) != length_at(seen, leading);
    survey->is_open &= !is_settled(survey);
}

void survey_clear(length_survey *survey) {
    tn_release(survey->first);
    *survey = (length_survey){0};
}

size_t survey_entry(const length_survey *survey, const tn_signature *sample) {
    return has_axis(sample, survey->entry) ? survey->entry : first_with_axis(sample);
}
