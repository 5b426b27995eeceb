/* CRC-32 as in zlib, without a table. */
#ifndef DPT_CRC_H
#define DPT_CRC_H

#include "dpt_config.h"

/* Extends `crc`, which starts at 0, by one byte. */
static inline uint32_t dpt_crc32(uint32_t crc, uint8_t byte)
{
    uint32_t rest = ~crc ^ byte;
    for (uint8_t bit = 0u; bit < 8u; bit++) {
        rest = (rest >> 1u) ^ (0xEDB88320u & (0u - (rest & 1u)));
    }
    return ~rest;
}

#endif
