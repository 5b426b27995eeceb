/* Where the instruments' zeros have drifted to.
 *
 * Transmitters drift, so a lasting residual up to the model's `drift` is no fault. Following it
 * lets a sudden change be seen against today's zero and not against that whole allowance. The
 * offset never leaves the allowance, so wear is not learned away. */
#ifndef DPT_ZERO_H
#define DPT_ZERO_H

#include "dpt_float.h"

#define DPT_ZERO_FIRST_RATE 0.002f
#define DPT_ZERO_LAST_RATE 0.00005f
/* The share of the allowance that depends on the duty, which one offset cannot follow. */
#define DPT_ZERO_LOOSE 0.25f

typedef struct {
    float offset;
    float rate; /* falls as 1/n, so the offset starts out as a plain mean */
} dpt_zero_t;

static inline void dpt_zero_reset(dpt_zero_t *zero)
{
    zero->offset = 0.0f;
    zero->rate = DPT_ZERO_FIRST_RATE;
}

/* How far the offset may still be from the true zero: all of `drift` after a reset. */
static inline float dpt_zero_error(const dpt_zero_t *zero, float drift)
{
    return drift * (DPT_ZERO_LOOSE + (((1.0f - DPT_ZERO_LOOSE) / DPT_ZERO_FIRST_RATE) * zero->rate));
}

static inline void dpt_zero_step(dpt_zero_t *zero, float drift, float residual)
{
    const float bound = (1.0f - DPT_ZERO_LOOSE) * drift;
    zero->offset = dpt_clamp(dpt_follow(zero->offset, residual, zero->rate), -bound, bound);
    if (zero->rate > DPT_ZERO_LAST_RATE) {
        zero->rate -= zero->rate * zero->rate;
    }
}

#endif
