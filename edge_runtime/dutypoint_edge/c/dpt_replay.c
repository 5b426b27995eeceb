#include "dpt_replay.h"

DPT_API void dpt_replay(const dpt_model_t *model, dpt_state_t *state, const float *readings,
                        const uint32_t *missed, size_t count, uint8_t *verdicts)
{
    const size_t stride = DPT_VERDICT_BYTES(DPT_OUTPUTS(model));
    dpt_verdict_t verdict;
    const uint8_t *bytes = (const uint8_t *)&verdict;
    for (size_t n = 0u; n < count; n++) {
        dpt_skip(model, state, missed[n]);
        dpt_step(model, state, &readings[n * DPT_SIGNALS(model)], &verdict);
        for (size_t at = 0u; at < stride; at++) {
            verdicts[(n * stride) + at] = bytes[at];
        }
    }
}
