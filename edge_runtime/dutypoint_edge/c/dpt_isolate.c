#include "dpt_isolate.h"

DPT_API void dpt_isolate_reset(dpt_isolator_t *isolator)
{
    isolator->age = 0u;
}

DPT_API void dpt_isolate_step(const dpt_model_t *model, dpt_isolator_t *isolator,
                              const float *features, const dpt_evidence_t *evidence, uint32_t age,
                              dpt_diagnosis_t *diagnosis)
{
    (void)model;
    (void)features;
    (void)evidence;
    (void)diagnosis;
    isolator->age = age;
}
