// The same program as C++17, where the macros have other definitions.
#include "consumer.c"
