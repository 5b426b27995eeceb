/* Naming the cause of a fault.
 *
 * The bank starts at the estimated onset and works in rounds. Each round takes one observation,
 * weighs a few candidates against it at each step, and ends by ranking them. So no history is
 * stored, and a step costs no more with a large bank than with a small one. */
#ifndef DPT_ISOLATE_H
#define DPT_ISOLATE_H

#include "dpt_rank.h"

typedef struct {
    dpt_block_t block;
    dpt_round_t round;
    dpt_standings_t standings;
    dpt_diagnosis_t diagnosis;
    uint32_t age;  /* as last told; 0 while the bank is idle */
    uint32_t wait; /* samples for which the evidence of an alarm that has ended is still kept */
    uint32_t step; /* of the round */
    uint32_t next; /* candidate to weigh */
    int32_t least; /* the lowest cost so far in this round */
    bool judged;   /* the round's observation holds something */
    bool strong;   /* and shows the fault, so that it may change the diagnosis */
    bool always;   /* set by a trace: the bank runs from the first sample, suspicion or none */
} dpt_isolator_t;

DPT_API void dpt_isolate_reset(dpt_isolator_t *isolator);

/* Takes every sample of a running machine. `age` is the number of samples since the likeliest
 * onset, or 0 while nothing is suspected. `diagnosis` is NULL unless there is a fault. */
DPT_API void dpt_isolate_step(const dpt_model_t *model, dpt_isolator_t *isolator,
                              const float *features, const dpt_evidence_t *evidence, uint32_t age,
                              dpt_diagnosis_t *diagnosis);

#endif
