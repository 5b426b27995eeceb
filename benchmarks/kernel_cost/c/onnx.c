/* The exported ONNX graph as emx-onnx-cgen compiles it. Its signals are unscaled, with gamma 0. */
#include "generated.h"

float features[FEATURES];
float result[2];

void evaluate(void)
{
    float low, high;
    model((void *)features, (void *)&result[0], (void *)&low, (void *)&high);
    result[1] = high - result[0];
}
