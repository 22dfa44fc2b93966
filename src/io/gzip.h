/* Gzip, over a source or under a sink. */
#ifndef TENON_IO_GZIP_H
#define TENON_IO_GZIP_H

#include "io/sink.h"
#include "io/source.h"

void gzip_decode(tn_scope *s, source *in);
void gzip_encode(tn_scope *s, sink *out);

#endif
