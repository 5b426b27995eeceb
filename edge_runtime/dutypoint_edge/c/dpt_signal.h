/* Whether a reading can be believed. */
#ifndef DPT_SIGNAL_H
#define DPT_SIGNAL_H

#include "dpt_model.h"

typedef enum {
    DPT_READING_GOOD = 0,
    DPT_READING_INVALID = 1, /* not finite, or out of range */
    DPT_READING_FROZEN = 2
} dpt_reading_t;

typedef struct {
    uint32_t last_bits;
    uint32_t repeats;
} dpt_signal_state_t;

DPT_API bool dpt_signal_is_valid(const DPT_ROM dpt_signal_t *signal, float reading);

/* A stopped machine's readings may stand still, so they freeze only while `running`. */
DPT_API dpt_reading_t dpt_signal_step(const DPT_ROM dpt_signal_t *signal, dpt_signal_state_t *state,
                                      float reading, bool running);

#endif
