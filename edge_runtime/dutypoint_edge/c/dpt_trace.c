#include "dpt_trace.h"

#include "dpt_bits.h"

static void dpt_trace_observation(const dpt_model_t *model, const dpt_observation_t *seen,
                                  const dpt_trace_t *trace, size_t row)
{
    const uint32_t sources = DPT_ALL_FEATURES(model) + DPT_OUTPUTS(model) + 1u;
    float *channels = &trace->channels[row * 2u * DPT_CHANNELS(model)];
    for (uint32_t s = 0u; s < sources; s++) {
        trace->sources[(row * sources) + s] = seen->sources[s];
    }
    for (uint32_t c = 0u; c < DPT_CHANNELS(model); c++) {
        channels[2u * c] = seen->channels[c].value;
        channels[(2u * c) + 1u] = seen->channels[c].variance;
    }
}

static void dpt_trace_causes(const dpt_model_t *model, const dpt_isolator_t *isolator,
                             const dpt_trace_t *trace, size_t row)
{
    const size_t causes = model->header->bank.cause_count;
    const dpt_round_t *round = &isolator->round;
    float *ranks = &trace->ranks[row * 2u * (causes + 1u)];
    uint32_t next = 0u;
    while (next < model->header->bank.candidate_count) {
        const dpt_place_t place = dpt_rank_cause(model, &isolator->standings, &next);
        const DPT_ROM dpt_candidate_t *candidate = &model->candidates[place.candidate];
        const float severity = isolator->standings.candidates[place.candidate].severity;
        float *left = &trace->residuals[((row * causes) + candidate->cause) * DPT_OUTPUTS(model)];
        dpt_forecast_t forecasts[DPT_MAX_CHANNELS];
        ranks[2u * candidate->cause] = (float)place.cost / (float)DPT_ONE_BIT;
        ranks[(2u * candidate->cause) + 1u] =
            candidate->size_base + (severity * candidate->size_scale);
        dpt_forecast(model, candidate, &round->seen, round->arrived, severity, forecasts);
        for (uint32_t o = 0u; o < DPT_OUTPUTS(model); o++) {
            left[o] = round->seen.channels[o].value - forecasts[o].effect;
        }
    }
    ranks[2u * causes] = (float)dpt_rank_unknown(&isolator->standings) / (float)DPT_ONE_BIT;
}

DPT_API size_t dpt_trace(const dpt_model_t *model, dpt_state_t *state, const float *readings,
                         const uint32_t *missed, size_t count, bool always,
                         const dpt_trace_t *trace)
{
    const dpt_isolator_t *isolator = &state->isolator;
    size_t rows = 0u;
    state->isolator.always = always;
    for (size_t n = 0u; n < count; n++) {
        dpt_verdict_t verdict;
        dpt_skip(model, state, missed[n]);
        dpt_step(model, state, &readings[n * DPT_SIGNALS(model)], &verdict);
        if ((verdict.status != (uint32_t)DPT_STOPPED) && (isolator->age > 0u) &&
            (isolator->step == 0u) && isolator->judged) {
            trace->samples[rows] = (uint32_t)n;
            dpt_trace_observation(model, &isolator->round.seen, trace, rows);
            if (trace->ranks != NULL) {
                dpt_trace_causes(model, isolator, trace, rows);
            }
            rows++;
        }
    }
    return rows;
}
