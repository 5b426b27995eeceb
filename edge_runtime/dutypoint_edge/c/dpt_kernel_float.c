#include "dpt_float.h"
#include "dpt_kernel.h"

/* Lambert's continued fraction at half the argument, then the doubling formula. */
static float dpt_tanh(float a)
{
    const float x = 0.5f * dpt_clamp(a, -9.0f, 9.0f);
    const float s = x * x;
    const float top = x * (135135.0f + (s * (17325.0f + (s * (378.0f + s)))));
    const float bottom = 135135.0f + (s * (62370.0f + (s * (3150.0f + (s * 28.0f)))));
    return (2.0f * top * bottom) / ((top * top) + (bottom * bottom));
}

static float dpt_root(float square)
{
    float root = dpt_from_bits((dpt_bits(square) >> 1u) + 0x1FBD1DF5u);
    for (uint8_t i = 0u; i < 3u; i++) {
        root = 0.5f * (root + (square / root));
    }
    return root;
}

DPT_API void dpt_kernel_predict(const dpt_model_t *model, uint32_t output, const float *features,
                                dpt_prediction_t *prediction)
{
    const DPT_ROM dpt_network_t *network = &model->networks[output];
    const DPT_ROM uint32_t *picks = &model->feature_lists[network->features_at];
    const DPT_ROM float *w = &model->weights[network->weights_at];
    const uint32_t width = network->feature_count + 1u;
    const DPT_ROM float *v = &w[(network->unit_count + 1u) * width];
    for (uint32_t j = 0u; j <= network->unit_count; j++) {
        float sum = w[(j * width) + width - 1u];
        for (uint32_t f = 0u; (f + 1u) < width; f++) {
            sum += w[(j * width) + f] * features[picks[f]];
        }
        if (j == 0u) {
            prediction->value = sum;
        } else {
            prediction->units[j - 1u] = dpt_tanh(sum);
            prediction->value += v[j - 1u] * prediction->units[j - 1u];
        }
    }
}

DPT_API void dpt_kernel_evaluate(const dpt_model_t *model, uint32_t output, const float *features,
                                 dpt_prediction_t *prediction)
{
    const DPT_ROM dpt_network_t *network = &model->networks[output];
    const DPT_ROM uint32_t *picks = &model->feature_lists[network->features_at];
    const uint32_t width = network->feature_count + 1u;
    const uint32_t first_v = (network->unit_count + 1u) * width;
    const uint32_t count = first_v + network->unit_count;
    const DPT_ROM float *v = &model->weights[network->weights_at + first_v];
    const DPT_ROM float *factor = &v[network->unit_count];
    float r[DPT_MAX_PARAMETERS];
    float square = 0.0f;
    dpt_kernel_predict(model, output, features, prediction);
    for (uint32_t j = 0u; j <= network->unit_count; j++) {
        float slope = 1.0f;
        if (j > 0u) {
            const float unit = prediction->units[j - 1u];
            slope = v[j - 1u] * (1.0f - (unit * unit));
            r[first_v + j - 1u] = unit;
        }
        for (uint32_t f = 0u; (f + 1u) < width; f++) {
            r[(j * width) + f] = slope * features[picks[f]];
        }
        r[(j * width) + width - 1u] = slope;
    }
    for (uint32_t column = 0u; column < count; column++) {
        float sum = 0.0f;
        for (uint32_t row = column; row < count; row++) {
            sum += *factor * r[row];
            factor++;
        }
        square += sum * sum;
    }
    prediction->spread = dpt_root(square);
}

DPT_API void dpt_kernel_slopes(const dpt_model_t *model, uint32_t output,
                               const dpt_prediction_t *prediction, float *slopes)
{
    const DPT_ROM dpt_network_t *network = &model->networks[output];
    const DPT_ROM float *w = &model->weights[network->weights_at];
    const uint32_t width = network->feature_count + 1u;
    const DPT_ROM float *v = &w[(network->unit_count + 1u) * width];
    for (uint32_t f = 0u; (f + 1u) < width; f++) {
        slopes[f] = w[f];
        for (uint32_t j = 0u; j < network->unit_count; j++) {
            const float unit = prediction->units[j];
            slopes[f] += v[j] * (1.0f - (unit * unit)) * w[((j + 1u) * width) + f];
        }
    }
}

DPT_API bool dpt_kernel_holds(const dpt_model_t *model, uint32_t output)
{
    const DPT_ROM dpt_network_t *network = &model->networks[output];
    const uint32_t count = DPT_PARAMETERS(network->feature_count, network->unit_count);
    const uint32_t total = model->header->weight_count;
    return (network->weights_at <= total) &&
           ((count + ((count * (count + 1u)) / 2u)) <= (total - network->weights_at));
}
