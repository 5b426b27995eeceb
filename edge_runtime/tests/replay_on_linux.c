/* Judges readings from a file with a model image, and writes the verdicts' bytes to stdout. */
#include <stdio.h>

#include "dpt_image.h"
#include "dpt_monitor.h"

static uint32_t image[1u << 18];
static dpt_state_t state;

int main(int count, char **words)
{
    FILE *model_file = (count == 3) ? fopen(words[1], "rb") : NULL;
    FILE *samples = (count == 3) ? fopen(words[2], "rb") : NULL;
    dpt_model_t opened;
    const dpt_model_t *model = &opened;
    dpt_verdict_t verdict;
    float readings[DPT_MAX_SIGNALS];
    if ((model_file == NULL) || (samples == NULL) ||
        (dpt_image_open(&opened, image, (uint32_t)fread(image, 1, sizeof image, model_file)) !=
         DPT_IMAGE_OK)) {
        return 2;
    }
    dpt_reset(model, &state);
    while (fread(readings, sizeof(float) * DPT_SIGNALS(model), 1, samples) == 1) {
        dpt_step(model, &state, readings, &verdict);
        fwrite(&verdict, DPT_VERDICT_BYTES(DPT_OUTPUTS(model)), 1, stdout);
    }
    return 0;
}
