/* This version of the library. */
#include <tenon/system.h>

const char *tn_version(void) {
    return TN_VERSION;
}
