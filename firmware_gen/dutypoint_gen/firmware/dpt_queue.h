/* For ports: received bytes on their way from the UART's interrupt to dpt_port_receive.
 *
 * Each index is one byte with one writer, so neither side needs a lock. A handler that finds the
 * queue full turns its interrupt off and leaves the byte in the UART; dpt_port_receive turns it on. */
#ifndef DPT_QUEUE_H
#define DPT_QUEUE_H

#include "dpt_port.h"

#ifndef DPT_QUEUE_BYTES /* a power of two, up to 128 */
#define DPT_QUEUE_BYTES 128u
#endif

typedef volatile struct {
    uint8_t put;
    uint8_t taken;
    uint8_t bytes[DPT_QUEUE_BYTES];
} dpt_queue_t;

static inline uint8_t dpt_queue_length(const dpt_queue_t *queue)
{
    const uint8_t taken = queue->taken;
    return (uint8_t)(queue->put - taken);
}

static inline bool dpt_queue_is_full(const dpt_queue_t *queue)
{
    return dpt_queue_length(queue) == DPT_QUEUE_BYTES;
}

static inline void dpt_queue_put(dpt_queue_t *queue, uint8_t byte)
{
    const uint8_t at = queue->put;
    queue->bytes[at % DPT_QUEUE_BYTES] = byte;
    queue->put = (uint8_t)(at + 1u);
}

static inline size_t dpt_queue_take(dpt_queue_t *queue, uint8_t *bytes, size_t room)
{
    size_t count = 0u;
    while ((count < room) && (dpt_queue_length(queue) > 0u)) {
        const uint8_t at = queue->taken;
        bytes[count] = queue->bytes[at % DPT_QUEUE_BYTES];
        queue->taken = (uint8_t)(at + 1u);
        count++;
    }
    return count;
}

#endif
