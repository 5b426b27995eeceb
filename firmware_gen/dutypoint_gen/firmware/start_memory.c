/* What a C library would bring: variables set before main, and the copies that compilers call.
 * The toolchain's own copies are tuned for speed and take kilobytes. */
#include <stddef.h>
#include <stdint.h>

extern uint32_t data_source[], data_start[], data_end[], bss_start[], bss_end[];
int main(void);
void start_program(void);
void *memcpy(void *to, const void *from, size_t count);
void *memset(void *to, int value, size_t count);

void *memcpy(void *to, const void *from, size_t count)
{
#pragma clang loop unroll(disable)
    for (size_t at = 0u; at < count; at++) {
        ((uint8_t *)to)[at] = ((const uint8_t *)from)[at];
    }
    return to;
}

void *memset(void *to, int value, size_t count)
{
#pragma clang loop unroll(disable)
    for (size_t at = 0u; at < count; at++) {
        ((uint8_t *)to)[at] = (uint8_t)value;
    }
    return to;
}

void start_program(void)
{
    (void)memcpy(data_start, data_source, (uintptr_t)data_end - (uintptr_t)data_start);
    (void)memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    (void)main();
}
