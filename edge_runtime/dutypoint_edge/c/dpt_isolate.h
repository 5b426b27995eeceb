/* Naming the cause of a fault. */
#ifndef DPT_ISOLATE_H
#define DPT_ISOLATE_H

#include "dpt_kernel.h"
#include "dpt_verdict.h"

/* One output at one sample, in scaled units. */
typedef struct {
    dpt_prediction_t prediction;
    float reading;
    float residual; /* reading less the prediction within the rails */
    float weight;   /* 1 at rest; less while the prediction moves and its error grows */
    bool judged;    /* false: the rest must not be used */
} dpt_evidence_t;

typedef struct {
    uint32_t age;
} dpt_isolator_t;

DPT_API void dpt_isolate_reset(dpt_isolator_t *isolator);

/* Takes every sample of a running machine. `age` is the number of samples since the likeliest
 * onset, or 0 while nothing is suspected. `diagnosis` is zeroed, and NULL unless there is a fault. */
DPT_API void dpt_isolate_step(const dpt_model_t *model, dpt_isolator_t *isolator,
                              const float *features, const dpt_evidence_t *evidence, uint32_t age,
                              dpt_diagnosis_t *diagnosis);

#endif
