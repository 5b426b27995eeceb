/* Arm MPS2 with the AN386 image. Serial: UART0. Alarm: user LED 0, lit on a fault.
 * The registers have the names of Arm's Cortex-M System Design Kit. */
#include "dpt_cortex_m.h"

#define UART_DATA REGISTER(0x40004000u)
#define UART_STATE REGISTER(0x40004004u)
#define UART_CTRL REGISTER(0x40004008u)
#define UART_INTCLEAR REGISTER(0x4000400Cu)
#define UART_BAUDDIV REGISTER(0x40004010u)
enum { TX_FULL = 1 << 0, RX_FULL = 1 << 1, RX_RAISED = 1 << 1, RX_INTERRUPT = 0 };
enum { TX_ENABLE = 1 << 0, RX_ENABLE = 1 << 1, RX_INTERRUPT_ENABLE = 1 << 3 };

#define WDOG_LOAD REGISTER(0x40008000u)
#define WDOG_CONTROL REGISTER(0x40008008u)
#define WDOG_INTCLR REGISTER(0x4000800Cu)
#define WDOG_LOCK REGISTER(0x40008C00u)
enum { INTEN = 1 << 0, RESEN = 1 << 1, UNLOCK = 0x1ACCE551 };

#define FPGAIO_LED REGISTER(0x40028000u)
#define FPGAIO_COUNTER REGISTER(0x40028018u)
#define FPGAIO_PRESCALE REGISTER(0x4002801Cu)

#define CORE_HZ 25000000u
#define PAGE_BYTES 4096u

#if (DPT_BAUD < 300) || (DPT_BAUD > CORE_HZ / 16u)
#error "the UART cannot make this baud rate"
#endif

static dpt_queue_t received;

static void on_serial(void)
{
    if (dpt_queue_is_full(&received)) {
        dpt_interrupt_off(RX_INTERRUPT);
        return;
    }
    UART_INTCLEAR = RX_RAISED;
    if ((UART_STATE & RX_FULL) != 0u) {
        dpt_queue_put(&received, (uint8_t)UART_DATA);
    }
}

DPT_HANDLERS = {[RX_INTERRUPT] = on_serial};

void dpt_port_start(void)
{
    /* After 3 s it raises the NMI, whose handler stops the firmware, and after 3 more it resets. */
    WDOG_LOCK = UNLOCK;
    WDOG_LOAD = 3u * CORE_HZ;
    WDOG_CONTROL = INTEN | RESEN;
    dpt_port_feed_watchdog();

    dpt_port_alarm(false);
    FPGAIO_PRESCALE = (CORE_HZ / 1000000u) - 1u;
    UART_BAUDDIV = (CORE_HZ + (DPT_BAUD / 2u)) / DPT_BAUD;
    UART_CTRL = TX_ENABLE | RX_ENABLE | RX_INTERRUPT_ENABLE;
    dpt_interrupt_on(RX_INTERRUPT);
    dpt_systick_start(CORE_HZ); /* only to wake the core */
}

size_t dpt_port_receive(uint8_t *bytes, size_t room)
{
    const size_t count = dpt_queue_take(&received, bytes, room);
    dpt_interrupt_on(RX_INTERRUPT);
    return count;
}

size_t dpt_port_send(const uint8_t *bytes, size_t count)
{
    size_t sent = 0u;
    while ((sent < count) && ((UART_STATE & TX_FULL) == 0u)) {
        UART_DATA = bytes[sent++];
    }
    return sent;
}

uint32_t dpt_port_micros(void)
{
    return FPGAIO_COUNTER;
}

void dpt_port_idle(void)
{
    dpt_sleep_if_empty(&received);
}

void dpt_port_alarm(bool on)
{
    FPGAIO_LED = (FPGAIO_LED & ~1u) | (on ? 1u : 0u);
}

void dpt_port_feed_watchdog(void)
{
    WDOG_LOCK = UNLOCK;
    WDOG_INTCLR = 1u; /* which reloads the counter */
    WDOG_LOCK = 0u;
}

void dpt_port_erase(const uint8_t *page)
{
    for (size_t at = 0u; at < PAGE_BYTES; at += 4u) {
        REGISTER((uintptr_t)&page[at]) = 0xFFFFFFFFu;
    }
}

void dpt_port_program(const uint8_t *flash, const uint8_t *bytes, size_t count)
{
    for (size_t at = 0u; at < count; at += 4u) {
        REGISTER((uintptr_t)&flash[at]) = dpt_word_at(&bytes[at]);
    }
}
