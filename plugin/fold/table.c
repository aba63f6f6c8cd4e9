#include "fold/fold.h"

extern const struct fold fold_merge, fold_last, fold_count, fold_sum, fold_recent, fold_presence;

const struct fold *const folds[] = {
    &fold_merge, &fold_last, &fold_count, &fold_sum, &fold_recent, &fold_presence, NULL,
};
