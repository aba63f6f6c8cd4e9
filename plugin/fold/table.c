#include "fold/fold.h"

const struct fold *const folds[] = {
    &fold_merge, &fold_last, &fold_count, &fold_sum, &fold_recent, &fold_presence, NULL,
};
