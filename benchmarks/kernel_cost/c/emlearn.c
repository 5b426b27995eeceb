/* emlearn's network has no linear part and no band, so the linear part is added here. */
#include "network.h"
#include "generated.h"

float features[FEATURES];
float result[2];

void predict(void)
{
    float value = net_regress1(features, FEATURES);
    for (int f = 0; f < FEATURES; f++) {
        value += weights[f] * features[f];
    }
    result[0] = value;
}
