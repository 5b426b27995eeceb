/* |L' r|^2 from 16-bit integers.
 *
 * Each column of L is scaled to a length under 2^15 and r to one under 2^16, so by Cauchy-Schwarz
 * their product fits 32 bits. Integer sums are exact, so every core may take them in its own way. */
#include "dpt_kernel_parts.h"

#if DPT_HAS_KERNEL(DPT_KERNEL_MIXED) || DPT_HAS_KERNEL(DPT_KERNEL_FIXED)

/* `one` is what 1 becomes. The factors v are left out: the packed L holds them. */
static void dpt_band_gradient(dpt_index_t count, dpt_index_t unit_count, const dpt_point_t *point,
                              int32_t one, int16_t *gradient)
{
    /* Slopes keep the bits that a product with a feature drops. */
    const int32_t full_slope = one * 64;
    int16_t *row = gradient;
    int16_t *last = &gradient[(size_t)(unit_count + 1u) * (count + 1u)];
    DPT_UNROLLED
    for (dpt_index_t f = 0u; f != count; f++) {
        row[f] = (int16_t)dpt_product(full_slope, point->features[f]);
    }
    row[count] = (int16_t)one;
    DPT_ROLLED
    for (dpt_index_t j = 0u; j != unit_count; j++) {
        const int32_t unit = point->units[j];
        const int32_t slope = full_slope - dpt_product(dpt_product(unit, unit), full_slope * 16);
        row = &row[count + 1u];
        DPT_UNROLLED
        for (dpt_index_t f = 0u; f != count; f++) {
            row[f] = (int16_t)dpt_product(slope, point->features[f]);
        }
        row[count] = (int16_t)((slope + 32) >> 6);
        last[j] = (int16_t)dpt_product(unit, one * 4);
    }
}

/* Multiplies r[0] to end[-1] into a panel, and returns what follows the panel. Each word holds two
 * rows of one column. */
static inline const DPT_ROM uint32_t *dpt_band_panel(const DPT_ROM uint32_t *panel,
                                                     const int16_t *r, const int16_t *end,
                                                     int32_t *sums)
{
    const DPT_ROM uint32_t *word = panel;
    const int16_t *pair = r;
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_SIMD32) && \
    !defined(__ARM_BIG_ENDIAN) && !defined(DPT_NO_ASSEMBLY)
    /* Compilers do not find the load of four words at once. */
    uint32_t both;
    __asm__("ldr %[both], [%[pair]], #4\n\t"
            "ldm %[word]!, {r2, r3, r4, r5}\n\t"
            "smuad %[a], r2, %[both]\n\t"
            "smuad %[b], r3, %[both]\n\t"
            "smuad %[c], r4, %[both]\n\t"
            "smuad %[d], r5, %[both]\n\t"
            "b 2f\n"
            "1:\n\t"
            "ldr %[both], [%[pair]], #4\n\t"
            "ldm %[word]!, {r2, r3, r4, r5}\n\t"
            "smlad %[a], r2, %[both], %[a]\n\t"
            "smlad %[b], r3, %[both], %[b]\n\t"
            "smlad %[c], r4, %[both], %[c]\n\t"
            "smlad %[d], r5, %[both], %[d]\n"
            "2:\n\t"
            "ldr %[both], [%[pair]], #4\n\t"
            "ldm %[word]!, {r2, r3, r4, r5}\n\t"
            "smlad %[a], r2, %[both], %[a]\n\t"
            "smlad %[b], r3, %[both], %[b]\n\t"
            "smlad %[c], r4, %[both], %[c]\n\t"
            "smlad %[d], r5, %[both], %[d]\n\t"
            "cmp %[pair], %[end]\n\t"
            "bne 1b"
            : [a] "=&r"(sums[0]), [b] "=&r"(sums[1]), [c] "=&r"(sums[2]), [d] "=&r"(sums[3]),
              [both] "=&r"(both), [word] "+&r"(word), [pair] "+&r"(pair)
            : [end] "r"(end)
            : "r2", "r3", "r4", "r5", "cc", "memory");
#else
    /* Unsigned, so that not even a damaged model can make them overflow. */
    uint32_t wrapping[DPT_PANEL] = {0u, 0u, 0u, 0u};
    DPT_ROLLED
    do {
        const int32_t first = pair[0];
        const int32_t second = pair[1];
        for (dpt_index_t c = 0u; c < DPT_PANEL; c++) {
            wrapping[c] += (uint32_t)((int16_t)word[c] * first) +
                           (uint32_t)((int16_t)(word[c] >> 16u) * second);
        }
        word = &word[DPT_PANEL];
        pair = &pair[2];
    } while (pair != end);
    for (dpt_index_t c = 0u; c < DPT_PANEL; c++) {
        sums[c] = (int32_t)wrapping[c];
    }
#endif
    return word;
}

static inline uint64_t dpt_band_squared(int32_t value)
{
#if defined(DPT_SHORT_MULTIPLY) || defined(__AVR__) || (defined(__thumb__) && !defined(__thumb2__))
    const uint32_t size = (value < 0) ? (0u - (uint32_t)value) : (uint32_t)value;
    const uint32_t high = size >> 16u;
    const uint32_t low = (uint16_t)size;
    return (((uint64_t)(high * high) << 32u) | (low * low)) + ((uint64_t)(high * low) << 17u);
#else
    return (uint64_t)((int64_t)value * value);
#endif
}

DPT_API uint64_t dpt_band_square(const DPT_ROM dpt_network_t *network,
                                 const DPT_ROM uint32_t *words, const dpt_point_t *point,
                                 uint32_t *coarsening)
{
    const size_t parameters = DPT_PARAMETERS((size_t)DPT_FEATURES(network), DPT_UNITS(network));
    const size_t rows = DPT_PANELS(parameters) * DPT_PANEL;
    const DPT_ROM uint32_t *next = &words[1];
    union {
        int16_t rows[DPT_PADDED_ROWS];
        uint32_t aligned;
    } gradient;
    uint64_t total = 0u;
    uint32_t halvings = 0u;

    /* Beyond the region r would outgrow its bound, so all of it is halved until it fits. */
    while ((point->peak >> halvings) >= (uint32_t)DPT_FEATURE_ONE) {
        halvings++;
    }
    *coarsening = halvings;
    for (size_t c = 0u; c < DPT_PANEL; c++) {
        gradient.rows[(rows - DPT_PANEL) + c] = 0;
    }
    dpt_band_gradient(DPT_FEATURES(network), DPT_UNITS(network), point,
                      (int32_t)((words[0] & 0x7FFFu) >> halvings), gradient.rows);

    const int16_t *end = &gradient.rows[rows];
    DPT_ROLLED
    for (const int16_t *r = gradient.rows; r != end; r = &r[DPT_PANEL]) {
        int32_t sums[DPT_PANEL];
        next = dpt_band_panel(next, r, end, sums);
        const uint32_t shift = *next & 31u; /* to the scale that all panels share */
        next = &next[1];
        for (dpt_index_t c = 0u; c < DPT_PANEL; c++) {
            total += dpt_band_squared(sums[c] >> shift);
        }
    }
    return total;
}

#endif
