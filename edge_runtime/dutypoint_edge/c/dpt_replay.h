/* Running the monitor over samples that are already in memory. */
#ifndef DPT_REPLAY_H
#define DPT_REPLAY_H

#include "dpt_monitor.h"

/* `readings` holds `count` samples, and `missed` the periods skipped before each. `verdicts`
 * receives DPT_VERDICT_BYTES for each sample. */
DPT_API void dpt_replay(const dpt_model_t *model, dpt_state_t *state, const float *readings,
                        const uint32_t *missed, size_t count, uint8_t *verdicts);

#endif
