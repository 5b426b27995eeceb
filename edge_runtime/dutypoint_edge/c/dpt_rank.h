/* From the candidates' evidence to a diagnosis. */
#ifndef DPT_RANK_H
#define DPT_RANK_H

#include "dpt_verdict.h"
#include "dpt_weigh.h"

typedef struct {
    dpt_standing_t candidates[DPT_MAX_CANDIDATES];
    dpt_unknown_t unknown;
} dpt_standings_t;

/* A cause, which stands as well as the best of its candidates. */
typedef struct {
    uint32_t candidate;
    int32_t cost; /* with the prior odds and the signed signature */
} dpt_place_t;

/* The cause whose candidates begin at `*next`, which is moved on to those of the following one. */
DPT_API dpt_place_t dpt_rank_cause(const dpt_model_t *model, const dpt_standings_t *standings,
                                   uint32_t *next);

DPT_API int32_t dpt_rank_unknown(const dpt_standings_t *standings);

DPT_API void dpt_rank(const dpt_model_t *model, const dpt_standings_t *standings,
                      dpt_diagnosis_t *diagnosis);

#endif
