#include "dpt_observe.h"

#include "dpt_bits.h"

#define DPT_SIGMAS_IN_SPREAD 3.0f
#define DPT_ROUGHNESS_VARIANCE 0.04f
#define DPT_ROUGHNESS_SHARE 0.0625f /* of each sample in the running mean */
#define DPT_ROUGHNESS_CLIP 4.0f     /* times the mean so far: a spike or a step is not roughness */

DPT_API void dpt_block_reset(const dpt_model_t *model, dpt_block_t *block)
{
#if DPT_MAX_HEADS > 0
    for (uint32_t o = 0u; o < DPT_OUTPUTS(model); o++) {
        const dpt_roughness_t usual = {{0.0f, 0.0f}, 1.0f, 0u};
        block->roughness[o] = usual;
    }
#else
    (void)model;
#endif
    block->count = 0u;
}

#if DPT_MAX_HEADS > 0
static void dpt_roughness_step(const DPT_ROM dpt_noise_t *noise, dpt_roughness_t *roughness,
                               const dpt_evidence_t *evidence)
{
    if (!evidence->judged) {
        roughness->run = 0u;
    } else {
        const float residual = evidence->residual;
        const float last = roughness->earlier[0];
        if (roughness->run < 2u) {
            roughness->run++;
        } else {
            const float bend = dpt_abs((residual - last) - (last - roughness->earlier[1]));
            const float usual =
                dpt_max(noise->roughness, DPT_MISFIT * evidence->weight * dpt_abs(residual));
            const float most = DPT_ROUGHNESS_CLIP * dpt_max(roughness->mean, 1.0f);
            const float times = dpt_min((bend * evidence->weight) / usual, most);
            roughness->mean = dpt_follow(roughness->mean, times, DPT_ROUGHNESS_SHARE);
        }
        roughness->earlier[1] = last;
        roughness->earlier[0] = residual;
    }
}

/* The last channel is log2 of the greatest roughness, or 0. */
static void dpt_observe_for_heads(const dpt_model_t *model, const dpt_block_t *block,
                                  dpt_observation_t *seen)
{
    dpt_channel_t *channel = &seen->channels[DPT_OUTPUTS(model)];
    float most = 1.0f;
    for (uint32_t o = 0u; o < DPT_OUTPUTS(model); o++) {
        most = dpt_max(most, block->roughness[o].mean);
    }
    channel->value = (float)dpt_log2(most) * (1.0f / (float)DPT_ONE_BIT);
    channel->variance = (block->count == DPT_BLOCK) ? DPT_ROUGHNESS_VARIANCE : 0.0f;
    seen->far_inputs = 0u;
    for (uint32_t i = 0u; i != DPT_INPUTS(model); i++) {
        if (dpt_abs(seen->sources[i]) > DPT_FAR_INPUT) {
            seen->far_inputs |= (uint32_t)1u << i;
        }
    }
}
#endif

static void dpt_block_empty(const dpt_model_t *model, dpt_block_t *block)
{
    for (uint32_t f = 0u; f != DPT_ALL_FEATURES(model); f++) {
        block->features[f] = 0.0f;
    }
    for (uint32_t o = 0u; o < DPT_OUTPUTS(model); o++) {
        block->outputs[o].residual = 0.0f;
        block->outputs[o].weight = 0.0f;
        block->outputs[o].spread = 0.0f;
        block->outputs[o].pinned = 0u;
    }
    block->blind = 0u;
}

static void dpt_block_sum(const dpt_model_t *model, dpt_block_t *block, const float *features,
                          const dpt_evidence_t *evidence)
{
    if (block->count == 0u) {
        dpt_block_empty(model, block);
    }
    for (uint32_t f = 0u; f != DPT_ALL_FEATURES(model); f++) {
        block->features[f] += features[f];
    }
    for (uint32_t o = 0u; o < DPT_OUTPUTS(model); o++) {
        dpt_output_sums_t *sums = &block->outputs[o];
        if (!evidence[o].judged) {
            block->blind |= (uint32_t)1u << o;
        } else {
            const DPT_ROM dpt_network_t *network = &model->networks[o];
            const float reading = evidence[o].reading;
            if ((reading >= (network->rail_high - DPT_ON_RAIL)) ||
                (reading <= (network->rail_low + DPT_ON_RAIL))) {
                sums->pinned++;
            }
            sums->residual += reading - evidence[o].prediction.value;
            sums->weight += evidence[o].weight;
            sums->spread += evidence[o].prediction.spread;
        }
    }
    block->count++;
}

DPT_API void dpt_block_add(const dpt_model_t *model, dpt_block_t *block, const float *features,
                           const dpt_evidence_t *evidence, bool wanted)
{
#if DPT_MAX_HEADS > 0
    for (uint32_t o = 0u; DPT_HAS_HEADS(model) && (o < DPT_OUTPUTS(model)); o++) {
        dpt_roughness_step(&model->noises[o], &block->roughness[o], &evidence[o]);
    }
#endif
    if (wanted) {
        dpt_block_sum(model, block, features, evidence);
    }
}

DPT_API bool dpt_block_observe(const dpt_model_t *model, dpt_block_t *block,
                               dpt_observation_t *seen)
{
    const bool whole = block->count == DPT_BLOCK; /* or else it is the single first sample */
    const float share = whole ? (1.0f / (float)DPT_BLOCK) : 1.0f;
    float *predicted = &seen->sources[DPT_ALL_FEATURES(model)];
    bool judged = false;
    seen->pinned = 0u;
    for (uint32_t f = 0u; f != DPT_ALL_FEATURES(model); f++) {
        seen->sources[f] = block->features[f] * share;
    }
    for (uint32_t o = 0u; o < DPT_OUTPUTS(model); o++) {
        const DPT_ROM dpt_network_t *network = &model->networks[o];
        const dpt_output_sums_t *sums = &block->outputs[o];
        dpt_channel_t *channel = &seen->channels[o];
        dpt_prediction_t prediction;
        dpt_kernel_predict(model, o, seen->sources, &prediction);
        predicted[o] = prediction.value;
        seen->expected[o] = dpt_clamp(prediction.value, network->rail_low, network->rail_high);
        float reading = prediction.value + (sums->residual * share);
        if (sums->pinned == block->count) {
            const bool high = (network->rail_high - reading) < (reading - network->rail_low);
            reading = high ? network->rail_high : network->rail_low;
            seen->pinned |= (uint32_t)1u << o;
        }
        channel->value = reading - seen->expected[o];
        channel->variance = 0.0f;
        /* The mean of readings that are partly on a rail is neither a value nor a bound. */
        if ((((block->blind >> o) & 1u) == 0u) &&
            ((sums->pinned == 0u) || (sums->pinned == block->count))) {
            const float noise =
                (model->noises[o].spread * (whole ? (float)DPT_BLOCK : 2.0f)) / sums->weight;
            const float error = sums->spread * share * (1.0f / DPT_SIGMAS_IN_SPREAD);
            const float misfit = DPT_MISFIT * channel->value;
            channel->variance = (noise * noise) + (error * error) + (misfit * misfit);
            judged = true;
        }
    }
    predicted[DPT_OUTPUTS(model)] = 0.0f;
#if DPT_MAX_HEADS > 0
    if (DPT_HAS_HEADS(model)) {
        dpt_observe_for_heads(model, block, seen);
    }
#endif
    block->count = 0u;
    return judged;
}
