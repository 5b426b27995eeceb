#include "dpt_isolate.h"

#include "dpt_float.h"

/* A fault that shows in only a part of the duty comes back within this many samples. */
#define DPT_RELAPSE 128u

DPT_API void dpt_isolate_reset(dpt_isolator_t *isolator)
{
    isolator->age = 0u;
    isolator->wait = 0u;
    isolator->always = false;
}

static void dpt_isolate_start(const dpt_model_t *model, dpt_isolator_t *isolator)
{
    const dpt_diagnosis_t no_diagnosis = {0u, {0u, 0u, 0u, 0u}, 0.0f, 0.0f};
    for (uint32_t f = 0u; f != DPT_FILTERS(model); f++) {
        isolator->round.arrived[f] = isolator->always ? 1.0f : 0.0f;
    }
    dpt_block_reset(model, &isolator->block);
    isolator->round.count = 0u;
    isolator->diagnosis = no_diagnosis;
    isolator->step = 0u;
}

/* A fault on an input reaches the prediction through that input's filters. */
static void dpt_isolate_arrive(const dpt_model_t *model, float *arrived)
{
    for (uint32_t f = 0u; f != DPT_FILTERS(model); f++) {
        const DPT_ROM dpt_filter_t *filter = &model->filters[f];
        const float source = (filter->source >= DPT_INPUTS(model))
                                 ? arrived[filter->source - DPT_INPUTS(model)]
                                 : 1.0f;
        arrived[f] += filter->rate * (source - arrived[f]);
    }
}

static void dpt_round_open(const dpt_model_t *model, dpt_isolator_t *isolator)
{
    dpt_round_t *round = &isolator->round;
    isolator->judged = dpt_block_observe(model, &isolator->block, &round->seen);
    isolator->next = 0u;
    if (isolator->judged) {
        /* The first severities rest on a tangent and on a guess of the onset, so they fade. */
        round->keep = (round->count < 3u) ? 0.5f : model->header->bank.keep;
        isolator->strong = dpt_weigh_unknown(model, round, &isolator->standings.unknown);
        isolator->least = isolator->standings.unknown.cost;
    }
}

static void dpt_round_weigh(const dpt_model_t *model, dpt_isolator_t *isolator)
{
    while ((isolator->next < model->header->bank.candidate_count) &&
           (model->candidates[isolator->next].step <= isolator->step)) {
        dpt_standing_t *standing = &isolator->standings.candidates[isolator->next];
        dpt_weigh_candidate(model, &isolator->round, &model->candidates[isolator->next], standing);
        if (standing->cost < isolator->least) {
            isolator->least = standing->cost;
        }
        isolator->next++;
    }
}

/* Where the fault does not show, as in the samples after its end, the answer stands. */
static void dpt_round_close(const dpt_model_t *model, dpt_isolator_t *isolator)
{
    if (isolator->strong || (dpt_bits(isolator->diagnosis.confidence) == 0u)) {
        dpt_rank(model, &isolator->standings, &isolator->diagnosis);
    }
    isolator->round.least = isolator->least;
    if (isolator->round.count < DPT_MANY_ROUNDS) {
        isolator->round.count++;
    }
}

static void dpt_isolate_advance(const dpt_model_t *model, dpt_isolator_t *isolator,
                                const float *features, const dpt_evidence_t *evidence)
{
    const uint32_t steps = model->header->bank.round_steps;
    dpt_isolate_arrive(model, isolator->round.arrived);
    dpt_block_add(model, &isolator->block, features, evidence,
                  (isolator->step == 0u) || ((isolator->step + DPT_BLOCK) > steps));
    if (isolator->step == 0u) {
        dpt_round_open(model, isolator);
    }
    if (isolator->judged) {
        dpt_round_weigh(model, isolator);
    }
    isolator->step++;
    if (isolator->step == steps) {
        isolator->step = 0u;
        if (isolator->judged) {
            dpt_round_close(model, isolator);
        }
    }
}

/* Whether the residuals lean the way that they did in the alarm before. */
static bool dpt_is_relapse(const dpt_model_t *model, const dpt_isolator_t *isolator,
                           const dpt_evidence_t *evidence)
{
    float both = 0.0f;
    float then = 0.0f;
    float now = 0.0f;
    for (uint32_t o = 0u; (isolator->round.count > 0u) && (o < DPT_OUTPUTS(model)); o++) {
        if (evidence[o].judged) {
            const float mean = isolator->standings.unknown.means[o] / model->noises[o].spread;
            const float residual = evidence[o].residual / model->noises[o].spread;
            both += mean * residual;
            then += mean * mean;
            now += residual * residual;
        }
    }
    return (both * dpt_abs(both)) > (0.5f * then * now);
}

DPT_API void dpt_isolate_step(const dpt_model_t *model, dpt_isolator_t *isolator,
                              const float *features, const dpt_evidence_t *evidence, uint32_t age,
                              dpt_diagnosis_t *diagnosis)
{
    const bool faulty = diagnosis != NULL;
    const uint32_t since = isolator->always ? 1u : age;
    const bool busy = faulty || ((since > 0u) && (isolator->wait == 0u));
    if (busy) {
        /* Evidence from before a later estimate of the onset is not about this fault. */
        bool anew = (isolator->age == 0u) || (!faulty && (since < isolator->age));
        if (anew && (isolator->wait > 0u)) {
            anew = !dpt_is_relapse(model, isolator, evidence);
        }
        if (anew) {
            dpt_isolate_start(model, isolator);
        }
        dpt_isolate_advance(model, isolator, features, evidence);
    }
    isolator->age = busy ? since : 0u;
    if (faulty) {
        *diagnosis = isolator->diagnosis;
        isolator->wait = isolator->always ? 0u : DPT_RELAPSE;
    } else if (isolator->wait > 0u) {
        isolator->wait--;
    } else {
        /* nothing is kept */
    }
}
