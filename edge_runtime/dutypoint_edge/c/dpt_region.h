/* Whether an input stands and moves as it did in the healthy log. */
#ifndef DPT_REGION_H
#define DPT_REGION_H

#include "dpt_model.h"

/* The share of each sample in an input's recent mean, from which its move is measured. */
#define DPT_MOVE_RATE 0.25f
/* The known values reach this share of their range beyond those that were seen. */
#define DPT_VALUE_MARGIN 0.05f

typedef struct {
    float recent_mean;
    uint32_t strangeness; /* rises with each move of a new kind, and falls with each other */
} dpt_region_state_t;

/* How far outside the known region a scaled input is; 0 inside. */
DPT_API float dpt_region_step(const DPT_ROM dpt_region_t *region, dpt_region_state_t *state,
                              float value);

#endif
