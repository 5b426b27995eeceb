/* BBC micro:bit v1. Serial: the USB port. Alarm: pad 0 of the edge connector, high on a fault.
 * The registers have the names of Nordic's nRF51 reference manual. The chip has no SysTick. */
#include "dpt_cortex_m.h"

#define CLOCK_HFCLKSTART REGISTER(0x40000000u)
#define CLOCK_HFCLKSTARTED REGISTER(0x40000100u)

#define UART_STARTRX REGISTER(0x40002000u)
#define UART_STARTTX REGISTER(0x40002008u)
#define UART_RXDRDY REGISTER(0x40002108u)
#define UART_TXDRDY REGISTER(0x4000211Cu)
#define UART_INTENSET REGISTER(0x40002304u)
#define UART_ENABLE REGISTER(0x40002500u)
#define UART_PSELTXD REGISTER(0x4000250Cu)
#define UART_PSELRXD REGISTER(0x40002514u)
#define UART_RXD REGISTER(0x40002518u)
#define UART_TXD REGISTER(0x4000251Cu)
#define UART_BAUDRATE REGISTER(0x40002524u)
enum { UART_ENABLED = 4, ON_RXDRDY = 1 << 2, UART_INTERRUPT = 2 };

#define MICROS 0x40008000u /* TIMER0, the only one with 32 bits */
#define TICKS 0x40009000u  /* TIMER1 */
#define TIMER_START(timer) REGISTER(timer)
#define TIMER_CAPTURE0(timer) REGISTER((timer) + 0x040u)
#define TIMER_COMPARE0(timer) REGISTER((timer) + 0x140u)
#define TIMER_SHORTS(timer) REGISTER((timer) + 0x200u)
#define TIMER_INTENSET(timer) REGISTER((timer) + 0x304u)
#define TIMER_BITMODE(timer) REGISTER((timer) + 0x508u)
#define TIMER_PRESCALER(timer) REGISTER((timer) + 0x510u)
#define TIMER_CC0(timer) REGISTER((timer) + 0x540u)
enum { BITS_32 = 3, ONE_MHZ = 4, COMPARE0_CLEAR = 1, ON_COMPARE0 = 1 << 16, TICKS_INTERRUPT = 9 };

#define WDT_START REGISTER(0x40010000u)
#define WDT_CRV REGISTER(0x40010504u)
#define WDT_RR0 REGISTER(0x40010600u)

#define NVMC_READY REGISTER(0x4001E400u)
#define NVMC_CONFIG REGISTER(0x4001E504u)
#define NVMC_ERASEPAGE REGISTER(0x4001E508u)
enum { READ_ONLY = 0, WRITING = 1, ERASING = 2 };

#define GPIO_OUTSET REGISTER(0x50000508u)
#define GPIO_OUTCLR REGISTER(0x5000050Cu)
#define GPIO_PIN_CNF(pin) REGISTER(0x50000700u + (4u * (pin)))
enum { ALARM_PIN = 3, TX_PIN = 24, RX_PIN = 25, OUTPUT = 3, INPUT_PULLED_UP = 3 << 2 };

#define READS 400000u /* 0.1 s at least; the crystal starts in 1 ms, and a page erases in 23 ms */

#if (DPT_BAUD < 1200) || (DPT_BAUD > 1000000)
#error "the UART cannot make this baud rate"
#endif

static dpt_queue_t received;
static bool sending;

static void on_serial(void)
{
    if (dpt_queue_is_full(&received)) {
        dpt_interrupt_off(UART_INTERRUPT);
    } else if (UART_RXDRDY != 0u) {
        UART_RXDRDY = 0u; /* first, since reading RXD raises it for the next byte */
        dpt_queue_put(&received, (uint8_t)UART_RXD);
    }
}

/* Only wakes the core. */
static void on_tick(void)
{
    TIMER_COMPARE0(TICKS) = 0u;
    (void)TIMER_COMPARE0(TICKS); /* the write must land before the handler returns */
}

DPT_HANDLERS = {[UART_INTERRUPT] = on_serial, [TICKS_INTERRUPT] = on_tick};

static void start_serial(void)
{
    GPIO_OUTSET = 1u << TX_PIN;
    GPIO_PIN_CNF(TX_PIN) = OUTPUT;
    GPIO_PIN_CNF(RX_PIN) = INPUT_PULLED_UP;
    UART_PSELTXD = TX_PIN;
    UART_PSELRXD = RX_PIN;
    /* The manual's table is the rate as a share of 16 MHz, in the upper 20 bits. */
    UART_BAUDRATE = (uint32_t)((((uint64_t)DPT_BAUD << 20u) + 8000000u) / 16000000u) << 12u;
    UART_ENABLE = UART_ENABLED;
    UART_INTENSET = ON_RXDRDY;
    UART_STARTRX = 1u;
    UART_STARTTX = 1u;
    dpt_interrupt_on(UART_INTERRUPT);
}

static void start_timers(void)
{
    TIMER_BITMODE(MICROS) = BITS_32;
    TIMER_PRESCALER(MICROS) = ONE_MHZ;
    TIMER_START(MICROS) = 1u;

    TIMER_PRESCALER(TICKS) = ONE_MHZ;
    TIMER_CC0(TICKS) = 1000u;
    TIMER_SHORTS(TICKS) = COMPARE0_CLEAR;
    TIMER_INTENSET(TICKS) = ON_COMPARE0;
    TIMER_START(TICKS) = 1u;
    dpt_interrupt_on(TICKS_INTERRUPT);
}

void dpt_port_start(void)
{
    /* 10 s, which outlasts programming the whole flash: a probe's soft reset may not stop it. */
    WDT_CRV = 10u * 32768u;
    WDT_START = 1u;
    dpt_port_feed_watchdog();

    /* The RC oscillator is too far off for a UART. */
    CLOCK_HFCLKSTARTED = 0u;
    CLOCK_HFCLKSTART = 1u;
    (void)dpt_await(&CLOCK_HFCLKSTARTED, 1u, 1u, READS);

    dpt_port_alarm(false);
    GPIO_PIN_CNF(ALARM_PIN) = OUTPUT;
    start_serial();
    start_timers();
}

size_t dpt_port_receive(uint8_t *bytes, size_t room)
{
    const size_t count = dpt_queue_take(&received, bytes, room);
    dpt_interrupt_on(UART_INTERRUPT);
    return count;
}

size_t dpt_port_send(const uint8_t *bytes, size_t count)
{
    size_t sent = 0u;
    while ((sent < count) && (!sending || (UART_TXDRDY != 0u))) {
        UART_TXDRDY = 0u;
        UART_TXD = bytes[sent++];
        sending = true;
    }
    return sent;
}

uint32_t dpt_port_micros(void)
{
    TIMER_CAPTURE0(MICROS) = 1u;
    return TIMER_CC0(MICROS);
}

void dpt_port_idle(void)
{
    dpt_sleep_if_empty(&received);
}

void dpt_port_alarm(bool on)
{
    *(on ? &GPIO_OUTSET : &GPIO_OUTCLR) = 1u << ALARM_PIN;
}

void dpt_port_feed_watchdog(void)
{
    WDT_RR0 = 0x6E524635u;
}

/* Writes to a register of the flash controller or to the flash, and waits for the effect. */
static void write_and_wait(volatile uint32_t *address, uint32_t word)
{
    *address = word;
    (void)dpt_await(&NVMC_READY, 1u, 1u, READS);
}

void dpt_port_erase(const uint8_t *page)
{
    write_and_wait(&NVMC_CONFIG, ERASING);
    write_and_wait(&NVMC_ERASEPAGE, (uintptr_t)page);
    write_and_wait(&NVMC_CONFIG, READ_ONLY);
}

void dpt_port_program(const uint8_t *flash, const uint8_t *bytes, size_t count)
{
    write_and_wait(&NVMC_CONFIG, WRITING);
    for (size_t at = 0u; at < count; at += 4u) {
        write_and_wait(&REGISTER((uintptr_t)&flash[at]), dpt_word_at(&bytes[at]));
    }
    write_and_wait(&NVMC_CONFIG, READ_ONLY);
}
