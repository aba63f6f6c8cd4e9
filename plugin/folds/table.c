#include "folds/fold.h"

#include "state/parts.h"

extern const struct fold fold_merge, fold_last, fold_count, fold_sum, fold_recent, fold_presence;

const struct fold *const folds[] = {
    &fold_merge, &fold_last, &fold_count, &fold_sum, &fold_recent, &fold_presence, NULL,
};

const struct part_kind *part_kind_of(unsigned id)
{
    for (const struct fold *const *fold = folds; *fold; fold++) {
        if ((*fold)->collects && (*fold)->collects->id == id) {
            return (*fold)->collects;
        }
    }
    return NULL;
}
