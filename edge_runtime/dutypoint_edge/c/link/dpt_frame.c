#include "dpt_frame.h"

#include "dpt_crc.h"

#define DPT_LONGEST_RUN 0xFFu /* the code of 254 bytes after which no zero follows */

DPT_API uint32_t dpt_checksum(const uint8_t *bytes, size_t count)
{
    uint32_t crc = 0u;
    for (size_t at = 0u; at < count; at++) {
        crc = dpt_crc32(crc, bytes[at]);
    }
    return crc;
}

DPT_API uint32_t dpt_get_word(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] | ((uint32_t)bytes[1] << 8u) | ((uint32_t)bytes[2] << 16u) |
           ((uint32_t)bytes[3] << 24u);
}

DPT_API void dpt_put_word(uint8_t *bytes, uint32_t word)
{
    bytes[0] = (uint8_t)word;
    bytes[1] = (uint8_t)(word >> 8u);
    bytes[2] = (uint8_t)(word >> 16u);
    bytes[3] = (uint8_t)(word >> 24u);
}

DPT_API size_t dpt_frame_encode(uint8_t *buffer, size_t lead, size_t count)
{
    size_t code_at = 1u;
    size_t end = 2u;
    dpt_put_word(&buffer[lead + count], dpt_checksum(&buffer[lead], count));
    buffer[0] = 0u;
    for (size_t at = lead; at < (lead + count + DPT_CRC_BYTES); at++) {
        const uint8_t byte = buffer[at];
        if (byte != 0u) {
            buffer[end] = byte;
            end++;
        }
        if ((byte == 0u) || ((end - code_at) == DPT_LONGEST_RUN)) {
            buffer[code_at] = (uint8_t)(end - code_at);
            code_at = end;
            end++;
        }
    }
    buffer[code_at] = (uint8_t)(end - code_at);
    buffer[end] = 0u;
    return end + 1u;
}

DPT_API size_t dpt_frame_decode(uint8_t *buffer, size_t count)
{
    size_t length = 0u;
    size_t code_at = 0u;
    bool zero_follows = false;
    bool whole = false;
    for (size_t at = 0u; at < count; at++) {
        const uint8_t byte = buffer[at];
        if (at != code_at) {
            buffer[length] = byte;
            length++;
        } else {
            if (zero_follows) {
                buffer[length] = 0u;
                length++;
            }
            zero_follows = byte != DPT_LONGEST_RUN;
            code_at += byte;
        }
    }
    if ((code_at == count) && (length > DPT_CRC_BYTES)) {
        length -= DPT_CRC_BYTES;
        whole = dpt_get_word(&buffer[length]) == dpt_checksum(buffer, length);
    }
    return whole ? length : 0u;
}
