#include "dpt_observe.h"

#include "dpt_bits.h"

#define DPT_SIGMAS_IN_SPREAD 3.0f
#define DPT_ROUGHNESS_VARIANCE 0.04f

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
#if DPT_MAX_HEADS > 0
        block->outputs[o].roughness = 0.0f;
#endif
    }
    block->blind = 0u;
}

DPT_API void dpt_block_add(const dpt_model_t *model, dpt_block_t *block, const float *features,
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
#if DPT_MAX_HEADS > 0
            /* The second difference: a residual that only follows the duty is not rough. */
            if (DPT_HAS_HEADS(model)) {
                const float residual = evidence[o].residual;
                if ((block->count >= 2u) && (((block->blind >> o) & 1u) == 0u)) {
                    sums->roughness += dpt_abs((residual + sums->earlier[1]) -
                                               (sums->earlier[0] + sums->earlier[0]));
                }
                sums->earlier[1] = (block->count > 0u) ? sums->earlier[0] : residual;
                sums->earlier[0] = residual;
            }
#endif
        }
    }
    block->count++;
}

#if DPT_MAX_HEADS > 0
/* log2 of the mean of 1 and how many times rougher than usual the roughest residual is. */
static void dpt_observe_roughness(const dpt_model_t *model, const dpt_block_t *block,
                                  dpt_observation_t *seen)
{
    dpt_channel_t *channel = &seen->channels[DPT_OUTPUTS(model)];
    float most = 1.0f;
    for (uint32_t o = 0u; o < DPT_OUTPUTS(model); o++) {
        const dpt_output_sums_t *sums = &block->outputs[o];
        if (((block->blind >> o) & 1u) == 0u) {
            const float usual = ((model->noises[o].roughness * (float)DPT_BLOCK) / sums->weight) +
                                (DPT_MISFIT * dpt_abs(seen->channels[o].value));
            most = dpt_max(most, sums->roughness / (usual * (float)(DPT_BLOCK - 2u)));
        }
    }
    channel->value = (float)dpt_log2(0.5f + (0.5f * most)) * (1.0f / (float)DPT_ONE_BIT);
    channel->variance = (block->count == DPT_BLOCK) ? DPT_ROUGHNESS_VARIANCE : 0.0f;
}
#endif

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
        dpt_observe_roughness(model, block, seen);
        seen->far_inputs = 0u;
        for (uint32_t i = 0u; i != DPT_INPUTS(model); i++) {
            if (dpt_abs(seen->sources[i]) > DPT_FAR_INPUT) {
                seen->far_inputs |= (uint32_t)1u << i;
            }
        }
    }
#endif
    block->count = 0u;
    return judged;
}
