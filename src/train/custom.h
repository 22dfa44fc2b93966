/* Records whose gradient the user supplies. */
#ifndef TENON_TRAIN_CUSTOM_H
#define TENON_TRAIN_CUSTOM_H

#include "tensor/record.h"

bool custom_is_rule_of(const grad_node *node);

#endif
