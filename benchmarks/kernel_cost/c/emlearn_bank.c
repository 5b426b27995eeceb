/* Every network of the paper's bank, once. Their sum keeps the compiler from dropping any. */
#include "generated.h"

float features[FEATURES];
float result[2];

void predict(void)
{
    result[0] = EVERY_NETWORK;
}
