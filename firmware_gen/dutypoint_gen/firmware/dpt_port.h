/* All that the firmware needs of a board. A board's port.c defines these functions.
 *
 * `build` defines DPT_BAUD from board.toml. Nothing here is called from an interrupt. */
#ifndef DPT_PORT_H
#define DPT_PORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts the clocks, the UART (DPT_BAUD, 8N1), the timer, the alarm pin (off) and the watchdog. */
void dpt_port_start(void);

/* Takes up to `room` bytes that have arrived, without waiting, and returns how many.
 *
 * Polling the UART is enough for `hil`, since the host waits for each reply. A board that samples
 * on its own should queue bytes in an interrupt, or requests that arrive during a step are lost. */
size_t dpt_port_receive(uint8_t *bytes, size_t room);

/* Hands the UART as many bytes as it takes without waiting, and returns how many. */
size_t dpt_port_send(const uint8_t *bytes, size_t count);

/* A free-running count of microseconds that wraps at 2^32. It may move in steps of up to 1000. */
uint32_t dpt_port_micros(void);

/* Nothing is to be done. May sleep until a byte arrives, for a millisecond at most; or return. */
void dpt_port_idle(void);

void dpt_port_alarm(bool on);

/* The watchdog must outlast one step, one call of the sampling hook, and erasing one page. */
void dpt_port_feed_watchdog(void);

/* Only for a board with a [store]. Both return when the flash can be read again, and the caller
 * checks the result by reading it.
 *
 * `flash` and `count` are multiples of 32, the range has been erased, and no byte is programmed
 * twice. `bytes` may be unaligned. */
void dpt_port_erase(const uint8_t *page);
void dpt_port_program(const uint8_t *flash, const uint8_t *bytes, size_t count);

#endif
