/* Rows for DLPack. */
#include "support/cases.h"

RUN(round_trip, tn_from_dlpack(s, tn_to_dlpack(s, in[0], NULL)))
RUN(legacy_round_trip, tn_from_dlpack_legacy(s, tn_to_dlpack_legacy(s, in[0], NULL)))

CASES(dlpack) = {
    CONSTANT_ROW(from_dlpack, "no record crosses between libraries", round_trip, INPUT(2, 3)),
    CONSTANT_ROW(from_dlpack_legacy, "no record crosses between libraries", legacy_round_trip, INPUT(2, 3)),
    {0},
};
