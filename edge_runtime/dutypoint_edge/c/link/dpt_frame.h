/* Frames on a serial line: a message and its CRC-32, COBS-encoded, between two zero bytes. */
#ifndef DPT_FRAME_H
#define DPT_FRAME_H

#include "dpt_config.h"

#define DPT_CRC_BYTES 4u

/* A message is written this far into its buffer, so that it can be encoded in place. */
#define DPT_FRAME_LEAD(message_bytes) (2u + (((message_bytes) + DPT_CRC_BYTES) / 254u))

/* The most that a message of this size takes on the line. */
#define DPT_FRAME_BYTES(message_bytes) \
    (DPT_FRAME_LEAD(message_bytes) + (message_bytes) + DPT_CRC_BYTES + 1u)

/* Turns the `count` bytes at `buffer + lead` into a frame at `buffer`, and returns its length. */
DPT_API size_t dpt_frame_encode(uint8_t *buffer, size_t lead, size_t count);

/* Turns the `count` bytes that came between two zeros into the message, in place. Returns its
 * length, or 0 where the frame is damaged. */
DPT_API size_t dpt_frame_decode(uint8_t *buffer, size_t count);

DPT_API uint32_t dpt_checksum(const uint8_t *bytes, size_t count);

/* Little-endian words at any alignment. */
DPT_API uint32_t dpt_get_word(const uint8_t *bytes);
DPT_API void dpt_put_word(uint8_t *bytes, uint32_t word);

#endif
