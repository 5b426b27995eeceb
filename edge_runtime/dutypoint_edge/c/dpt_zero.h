/* Where the instruments' zeros have drifted to.
 *
 * Transmitters drift, so a lasting residual up to the model's `drift` is no fault. Finding it lets
 * a change be seen against today's zero and not against that whole allowance. The offset never
 * leaves the allowance, and once found it moves no faster than instruments do, so wear is not
 * learned away. */
#ifndef DPT_ZERO_H
#define DPT_ZERO_H

#include "dpt_float.h"
#include "dpt_model.h"

#define DPT_ZERO_FIRST_RATE 0.01f
#define DPT_ZERO_LAST_RATE 0.0002f
#define DPT_ZERO_FIRST_ERROR 0.7f /* of the allowance: the drift to expect after a reset */
#define DPT_ZERO_PLAY 0.1f        /* of the allowance: the error in the offset as first found */

typedef struct {
    float offset;
    float rate;   /* falls as 1/n, so the offset starts out as a plain mean */
    float found;  /* the offset when the rate stopped falling */
    uint32_t age; /* periods since then */
} dpt_zero_t;

static inline void dpt_zero_reset(dpt_zero_t *zero)
{
    zero->offset = 0.0f;
    zero->rate = DPT_ZERO_FIRST_RATE;
    zero->found = 0.0f;
    zero->age = 0u;
}

/* Instruments drift whether or not the machine runs. */
static inline void dpt_zero_wait(dpt_zero_t *zero, uint32_t periods)
{
    zero->age = dpt_count_up(zero->age, periods);
}

/* How far the offset may still be from the true zero. */
static inline float dpt_zero_error(const DPT_ROM dpt_limits_t *limits, const dpt_zero_t *zero)
{
    return limits->drift * zero->rate * (DPT_ZERO_FIRST_ERROR / DPT_ZERO_FIRST_RATE);
}

static inline void dpt_zero_step(const DPT_ROM dpt_limits_t *limits, dpt_zero_t *zero,
                                 float residual)
{
    float offset = dpt_follow(zero->offset, residual, zero->rate);
    if (zero->rate > DPT_ZERO_LAST_RATE) {
        zero->rate -= zero->rate * zero->rate;
        zero->found = zero->offset;
        zero->age = 0u;
    } else {
        const float play = limits->drift * (DPT_ZERO_PLAY + ((float)zero->age * limits->drift_rate));
        offset = dpt_clamp(offset, zero->found - play, zero->found + play);
    }
    zero->offset = dpt_clamp(offset, -limits->drift, limits->drift);
}

#endif
