/* Judging one output at one sample: its prediction, its band, and whether the model can be sure. */
#ifndef DPT_OUTPUT_H
#define DPT_OUTPUT_H

#include "dpt_state.h"

/* The share of each step of the prediction in its swing. */
#define DPT_SWING_RATE 0.25f

/* What holds for every output at this sample. */
typedef struct {
    float excess[DPT_ROOM(DPT_MAX_INPUTS)]; /* how far each input is outside the known region */
    float misled[DPT_ROOM(DPT_MAX_INPUTS)]; /* from dpt_region_misled */
    uint32_t bad_inputs;                    /* one bit each */
    uint32_t frozen_for;                    /* samples, where an input has just been found frozen */
    bool outside;                           /* some excess is not zero */
    bool any_misled;
    bool blind;                             /* it is not known whether the machine runs */
    bool running;
    bool cruising; /* known to run at a working pace */
} dpt_sample_t;

DPT_API void dpt_output_reset(const DPT_ROM dpt_limits_t *limits, dpt_output_state_t *state);

/* For filters that did not see their true inputs. The doubt stops at that after a reset. */
DPT_API void dpt_output_add_doubt(const DPT_ROM dpt_limits_t *limits, dpt_output_state_t *state,
                                  float more);

DPT_API void dpt_output_step(const dpt_model_t *model, dpt_state_t *state, uint32_t output,
                             const dpt_sample_t *sample, float reading, dpt_evidence_t *evidence,
                             dpt_output_verdict_t *verdict);

#endif
