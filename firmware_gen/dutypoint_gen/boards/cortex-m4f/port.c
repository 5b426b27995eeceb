/* The port for the emulator's made-up peripherals. dpt_port.h says what each function must do. */
#include "dpt_port.h"

/* Writing `command` moves `count` bytes at `address`, and leaves the number moved in `count`. */
typedef struct {
    uint32_t command;
    uint32_t address;
    uint32_t count;
    uint32_t flash_address;
    uint32_t micros;
    uint32_t alarm;
    uint32_t watchdog;
} chip_t;

#define CHIP ((volatile chip_t *)0x40000000u)

enum { RECEIVE = 1, SEND = 2, SLEEP = 3, ERASE = 4, PROGRAM = 5 };

static size_t run(uint32_t command, const uint8_t *bytes, size_t count)
{
    CHIP->address = (uintptr_t)bytes;
    CHIP->count = count;
    __asm__ volatile("" ::: "memory"); /* the chip reads and writes RAM behind the compiler's back */
    CHIP->command = command;
    __asm__ volatile("" ::: "memory");
    return CHIP->count;
}

void dpt_port_start(void)
{
    dpt_port_feed_watchdog();
}

size_t dpt_port_receive(uint8_t *bytes, size_t room)
{
    return run(RECEIVE, bytes, room);
}

size_t dpt_port_send(const uint8_t *bytes, size_t count)
{
    return run(SEND, bytes, count);
}

uint32_t dpt_port_micros(void)
{
    return CHIP->micros;
}

void dpt_port_idle(void)
{
    CHIP->command = SLEEP;
}

void dpt_port_alarm(bool on)
{
    CHIP->alarm = on;
}

void dpt_port_feed_watchdog(void)
{
    CHIP->watchdog = 1u;
}

void dpt_port_erase(const uint8_t *page)
{
    CHIP->flash_address = (uintptr_t)page;
    (void)run(ERASE, NULL, 0u);
}

void dpt_port_program(const uint8_t *flash, const uint8_t *bytes, size_t count)
{
    CHIP->flash_address = (uintptr_t)flash;
    (void)run(PROGRAM, bytes, count);
}
