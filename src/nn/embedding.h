/* What embeddings share with the losses that pick a class. */
#ifndef TENON_NN_EMBEDDING_H
#define TENON_NN_EMBEDDING_H

#include "ops/call.h"

/* As an index, a marker for "no class" such as -1 would silently count from the end. */
void embedding_refuse_negative(tn_scope *s, tn_tensor *indices, const char *name);

#endif
