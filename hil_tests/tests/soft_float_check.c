/* Float arithmetic on awkward operands, summed up so that two machines can be compared. */
#include <stdint.h>

typedef union {
    uint32_t bits;
    float value;
} both_t;

uint32_t digests[13];
static uint64_t seed = 1u;

static uint32_t any(void)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 32);
}

/* Often near `other`, at an end of the range, or with a run of equal bits, where rounding is hard. */
static uint32_t awkward(uint32_t other)
{
    const uint32_t exponents[] = {any(), any() % 3u, 255u - any() % 3u, 126u + any() % 3u,
                                  (other >> 23) + any() % 57u - 28u, (other >> 23)};
    const uint32_t fractions[] = {any(), 0u, any() << (any() % 24u), ~(any() >> (any() % 32u)),
                                  any() >> (any() % 32u), other + any() % 5u - 2u};
    return (any() & 0x80000000u) | ((exponents[any() % 6u] & 255u) << 23) |
           (fractions[any() % 6u] & 0x7FFFFFu);
}

static uint32_t bits_of(float value)
{
    const both_t both = {.value = value};
    return ((both.bits << 1) > 0xFF000000u) ? 0x7FC00000u : both.bits; /* cores differ in NaN */
}

void exercise(uint32_t count)
{
    both_t a = {0u}, b = {0u};
    while (count-- > 0u) {
        a.bits = awkward(b.bits);
        b.bits = awkward(a.bits);
        const float x = a.value, y = b.value;
        const uint32_t results[] = {
            bits_of(x + y), bits_of(x - y), bits_of(x * y), bits_of(x / y),
            x < y, x <= y, x > y, x >= y, x == y,
            bits_of((float)(a.bits >> (b.bits % 32u))), bits_of((float)(int32_t)a.bits),
            (x > -2e9f && x < 2e9f) ? (uint32_t)(int32_t)x : 0u,
            (x > -1.0f && x < 4e9f) ? (uint32_t)x : 0u};
        for (uint32_t at = 0u; at < 13u; at++) {
            digests[at] = (digests[at] ^ (digests[at] >> 15) ^ results[at]) * 2654435761u;
        }
    }
}
