#include "dpt_signal.h"

#include "dpt_float.h"

DPT_API bool dpt_signal_is_valid(const DPT_ROM dpt_signal_t *signal, float reading)
{
    return dpt_is_finite(reading) && (reading >= signal->valid_low) &&
           (reading <= signal->valid_high);
}

DPT_API dpt_reading_t dpt_signal_step(const DPT_ROM dpt_signal_t *signal, dpt_signal_state_t *state,
                                      float reading, bool running)
{
    dpt_reading_t quality = DPT_READING_INVALID;
    if (dpt_signal_is_valid(signal, reading)) {
        const uint32_t bits = dpt_bits(reading);
        const bool repeated = running && (bits == state->last_bits);
        state->repeats = repeated ? dpt_count_up(state->repeats, 1u) : 0u;
        state->last_bits = bits;
        /* A steady zero is a measurement: a dry pump gives it. */
        const bool frozen = (signal->frozen_after > 0u) &&
                            (state->repeats >= signal->frozen_after) && ((bits << 1u) != 0u) &&
                            (reading > signal->live_low) && (reading < signal->live_high);
        quality = frozen ? DPT_READING_FROZEN : DPT_READING_GOOD;
    }
    return quality;
}
