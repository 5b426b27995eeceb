/* Compares the firmware's arithmetic with this machine's own, and prints the first difference. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "soft_float.c"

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
                                  exponent_of(other) + any() % 57u - 28u, exponent_of(other)};
    const uint32_t fractions[] = {any(), 0u, any() << (any() % 24u), ~(any() >> (any() % 32u)),
                                  any() >> (any() % 32u), other + any() % 5u - 2u};
    return (any() & SIGN) | ((exponents[any() % 6u] & 255u) << 23) |
           (fractions[any() % 6u] & 0x7FFFFFu);
}

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return is_nan(bits) ? NOT_A_NUMBER : bits;
}

#define CHECK(ours, theirs)                                    \
    if ((uint32_t)(ours) != (uint32_t)(theirs)) {              \
        return printf("%s with %08x, %08x\n", #ours, a, b), 1; \
    }

int main(int count, char **words)
{
    uint32_t a = 0u, b = 0u;
    for (long left = atol(words[count - 1]); left > 0; left--) {
        float x, y;
        a = awkward(b);
        b = awkward(a);
        memcpy(&x, &a, sizeof x);
        memcpy(&y, &b, sizeof y);
        CHECK(soft_fadd(a, b), bits_of(x + y))
        CHECK(soft_fsub(a, b), bits_of(x - y))
        CHECK(soft_fmul(a, b), bits_of(x * y))
        CHECK(soft_fdiv(a, b), bits_of(x / y))
        CHECK(soft_fcmplt(a, b), x < y)
        CHECK(soft_fcmple(a, b), x <= y)
        CHECK(soft_fcmpgt(a, b), x > y)
        CHECK(soft_fcmpge(a, b), x >= y)
        CHECK(soft_fcmpeq(a, b), x == y)
        CHECK(soft_ui2f(a >> (b % 32u)), bits_of((float)(a >> (b % 32u))))
        CHECK(soft_i2f(a), bits_of((float)(int32_t)a))
        if (x > -2e9f && x < 2e9f) {
            CHECK(soft_f2iz(a), (int32_t)x)
        }
        if (x > -1.0f && x < 4e9f) {
            CHECK(soft_f2uiz(a), (uint32_t)x)
        }
    }
    return 0;
}
