/* What the fault bank sees: the mean of a few samples, and how sure each residual in it is. */
#ifndef DPT_OBSERVE_H
#define DPT_OBSERVE_H

#include "dpt_kernel.h"

#define DPT_ALL_FEATURES(model) (DPT_INPUTS(model) + DPT_FILTERS(model))
#define DPT_MAX_SOURCES (DPT_MAX_INPUTS + DPT_MAX_FILTERS + DPT_MAX_OUTPUTS + 1u)
#if DPT_MAX_HEADS > 0
#define DPT_HAS_HEADS(model) ((model)->header->bank.head_count > 0u)
#define DPT_MAX_CHANNELS (DPT_MAX_OUTPUTS + 1u)
#else
#define DPT_HAS_HEADS(model) false
#define DPT_MAX_CHANNELS DPT_MAX_OUTPUTS
#endif
/* Each output's residual and, where there are heads to foresee it, their roughness. */
#define DPT_CHANNELS(model) (DPT_OUTPUTS(model) + (DPT_HAS_HEADS(model) ? 1u : 0u))

/* A cause's model is taken to be wrong by this share of the residual that it explains. */
#define DPT_MISFIT 0.01f
#define DPT_ON_RAIL 0.0001f /* allows for the rounding of a scaled reading */

/* One output at one sample, in scaled units. */
typedef struct {
    dpt_prediction_t prediction;
    float reading;
    float residual; /* reading less the prediction within the rails */
    float weight;   /* 1 at rest; less while the prediction moves and its error grows */
    bool judged;    /* false: the rest must not be used */
} dpt_evidence_t;

typedef struct {
    float residual; /* from the prediction, which rails do not bound */
    float weight;
    float spread;
    uint8_t pinned; /* readings on a rail */
} dpt_output_sums_t;

#if DPT_MAX_HEADS > 0
/* A running mean of the size of the residual's second difference. Unlike the first difference, it
 * is small for a residual that only follows the duty. */
typedef struct {
    float earlier[2]; /* the last two residuals */
    float mean;       /* as a multiple of the healthy one */
    uint8_t run;      /* judged samples in a row, up to 2 */
} dpt_roughness_t;
#endif

typedef struct {
    float features[DPT_ROOM(DPT_MAX_INPUTS + DPT_MAX_FILTERS)];
    dpt_output_sums_t outputs[DPT_MAX_OUTPUTS];
#if DPT_MAX_HEADS > 0
    dpt_roughness_t roughness[DPT_MAX_OUTPUTS];
#endif
    uint32_t blind; /* bit o: output o could not be judged at some sample */
    uint8_t count;
} dpt_block_t;

typedef struct {
    float value;
    float variance; /* 0 where it was not judged */
} dpt_channel_t;

typedef struct {
    float sources[DPT_MAX_SOURCES];  /* the features, the predictions, and a zero */
    float expected[DPT_MAX_OUTPUTS]; /* the predictions, within the rails */
    dpt_channel_t channels[DPT_MAX_CHANNELS];
#if DPT_MAX_HEADS > 0
    uint32_t far_inputs; /* bit i: input i is beyond DPT_FAR_INPUT */
#endif
    uint32_t pinned; /* bit o: output o lay on a rail throughout */
} dpt_observation_t;

DPT_API void dpt_block_reset(const dpt_model_t *model, dpt_block_t *block);

/* Takes every sample; only those that are `wanted` go into the means. */
DPT_API void dpt_block_add(const dpt_model_t *model, dpt_block_t *block, const float *features,
                           const dpt_evidence_t *evidence, bool wanted);

/* Empties the block into `seen`. Returns whether any output was judged throughout. */
DPT_API bool dpt_block_observe(const dpt_model_t *model, dpt_block_t *block,
                               dpt_observation_t *seen);

#endif
