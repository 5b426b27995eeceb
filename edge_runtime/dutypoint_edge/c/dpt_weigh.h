/* The evidence for each candidate, and for a cause that the bank does not hold. */
#ifndef DPT_WEIGH_H
#define DPT_WEIGH_H

#include "dpt_forecast.h"

typedef struct {
    float severity;
    float precision; /* of the severity; 0 before the first observation */
    int32_t cost;    /* -log2 of the likelihood over the window, in DPT_ONE_BIT */
} dpt_standing_t;

/* The unknown cause foresees only how large each channel is, from its recent past. */
typedef struct {
    float means[DPT_MAX_CHANNELS];
    float variances[DPT_MAX_CHANNELS];
    int32_t cost;
    uint32_t high; /* the signed signature. Bit o: output o's mean is clearly above zero */
    uint32_t low;
} dpt_unknown_t;

/* What is the same for every candidate in one round. */
typedef struct {
    dpt_observation_t seen;
    float arrived[DPT_ROOM(DPT_MAX_FILTERS)];
    float keep;                      /* of the severity's precision */
    int32_t least;                   /* the lowest cost after the last round */
    int32_t most;                    /* that this observation may cost a candidate */
    int32_t worst[DPT_MAX_CHANNELS]; /* and that each of its channels may */
    uint8_t count;                   /* of earlier rounds since the onset, up to DPT_MANY_ROUNDS */
} dpt_round_t;

#define DPT_MANY_ROUNDS 16u

DPT_API void dpt_weigh_candidate(const dpt_model_t *model, const dpt_round_t *round,
                                 const DPT_ROM dpt_candidate_t *candidate,
                                 dpt_standing_t *standing);

/* Comes first in a round. Returns whether the observation shows the fault about as strongly as
 * those before it. */
DPT_API bool dpt_weigh_unknown(const dpt_model_t *model, dpt_round_t *round,
                               dpt_unknown_t *unknown);

#endif
