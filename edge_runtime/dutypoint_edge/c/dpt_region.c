#include "dpt_region.h"

#include "dpt_float.h"

/* Compared as bits, so that whatever a damaged model makes of `cell` stays inside the table. */
static uint32_t dpt_cell(float offset, float cells_per_unit)
{
    const float cell = offset * cells_per_unit;
    const bool inside = dpt_bits(cell) < dpt_bits((float)DPT_MOVE_CELLS);
    return inside ? (uint32_t)cell : (DPT_MOVE_CELLS - 1u);
}

static float dpt_beyond(float value, float low, float high)
{
    float distance = 0.0f;
    if (value < low) {
        distance = low - value;
    } else if (value > high) {
        distance = value - high;
    } else {
        /* inside */
    }
    return distance;
}

DPT_API float dpt_region_excess(const DPT_ROM dpt_region_t *region, float value, float move)
{
    float excess = dpt_max(dpt_beyond(value, region->low, region->high),
                           dpt_beyond(move, region->move_low, region->move_high));
    if (dpt_bits(excess) == 0u) {
        const uint32_t bit =
            (dpt_cell(value - region->low, region->cells_per_value) * DPT_MOVE_CELLS) +
            dpt_cell(move - region->move_low, region->cells_per_move);
        if (((region->unseen[bit / 32u] >> (bit % 32u)) & 1u) != 0u) {
            /* A known value and a known move that never came together: any move may be mistaken. */
            excess = region->move_high - region->move_low;
        }
    } else {
        /* The region's edge already lies beyond the last sample that was seen. */
        excess += DPT_VALUE_MARGIN * (region->high - region->low);
    }
    return excess;
}
