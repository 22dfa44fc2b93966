/* What the library can do to a list that its users cannot. */
#ifndef TENON_TENSOR_LIST_H
#define TENON_TENSOR_LIST_H

#include <tenon/list.h>

/* Exchanges all the entries of two lists, which cannot fail. */
void list_exchange(tn_list *a, tn_list *b);

#endif
