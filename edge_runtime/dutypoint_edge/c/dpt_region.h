/* Whether an input stands and moves as it did in the healthy log. */
#ifndef DPT_REGION_H
#define DPT_REGION_H

#include "dpt_model.h"

/* The share of each sample in an input's recent mean, from which its move is measured. */
#define DPT_MOVE_RATE 0.25f
/* The known values reach this share of their range beyond those that were seen. */
#define DPT_VALUE_MARGIN 0.05f
#define DPT_SHORT_GAP 10u /* periods; after a longer gap the filters' state is unknown */

typedef struct {
    float recent_mean;
    uint32_t strangeness; /* rises with each move of a new kind, and falls with each other */
    float before_jump;
    uint8_t jump_age; /* samples; 0 where the last jump is long past */
    uint8_t missed;   /* periods since the last good reading */
} dpt_region_state_t;

static inline void dpt_region_reset(dpt_region_state_t *state)
{
    state->recent_mean = 0.0f;
    state->strangeness = 0u;
    state->before_jump = 0.0f;
    state->jump_age = 0u;
    state->missed = 0u;
}

static inline void dpt_region_miss(dpt_region_state_t *state)
{
    if (state->missed < (uint8_t)UINT8_MAX) {
        state->missed++;
    }
}

/* How much the filters may have been fed that never was, as a distance times periods: the last
 * reading held while the input moved, or a glitch. */
DPT_API float dpt_region_misled(const DPT_ROM dpt_region_t *region, dpt_region_state_t *state,
                                float last, float value);

/* How far outside the known region a scaled input is; 0 inside. */
DPT_API float dpt_region_step(const DPT_ROM dpt_region_t *region, dpt_region_state_t *state,
                              float value);

#endif
