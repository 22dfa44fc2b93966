/* Records whose gradient the user supplies. */
#ifndef TENON_GRAD_CUSTOM_H
#define TENON_GRAD_CUSTOM_H

#include "tensor/record.h"

bool custom_is_rule_of(const grad_node *node);

#endif
