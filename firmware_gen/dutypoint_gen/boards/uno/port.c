/* Arduino Uno and Mega. Serial: the USB port. Alarm: pin 8, high on a fault; pin 13 and its LED
 * follow it. Pin 13 alone would not do for a relay, since the boot loader flashes it. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>

#define DPT_QUEUE_BYTES 64u
#include "dpt_queue.h"

#define BAUD DPT_BAUD
#define BAUD_TOL 3 /* 115200 baud is 2.1% fast at 16 MHz, as it is in the board's USB bridge */
#include <util/setbaud.h>

#ifdef __AVR_ATmega2560__
#define ALARM_PORT PORTH
#define ALARM_DIRECTION DDRH
#define ALARM_BIT _BV(PH5)
#define LED_BIT _BV(PB7)
#define RECEIVED_vect USART0_RX_vect
#else
#define ALARM_PORT PORTB
#define ALARM_DIRECTION DDRB
#define ALARM_BIT _BV(PB0)
#define LED_BIT _BV(PB5)
#define RECEIVED_vect USART_RX_vect
#endif

#if (F_CPU % 64000ul != 0) || (F_CPU / 64000ul > 256)
#error "timer 0 cannot count milliseconds at this F_CPU"
#endif

static dpt_queue_t received;
static volatile uint32_t micros;

ISR(TIMER0_COMPA_vect)
{
    micros += 1000u;
}

ISR(RECEIVED_vect)
{
    if (dpt_queue_is_full(&received)) {
        UCSR0B = _BV(RXEN0) | _BV(TXEN0);
    } else {
        dpt_queue_put(&received, UDR0);
    }
}

static void listen(void)
{
    UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
}

/* After it has reset the chip the watchdog runs on, at 16 ms. This comes before the variables are
 * set, which may take longer where no boot loader has stopped it. */
__attribute__((naked, used, section(".init3"))) static void stop_watchdog(void)
{
    MCUSR = 0u;
    wdt_disable();
}

void dpt_port_start(void)
{
    wdt_enable(WDTO_2S);
    dpt_port_alarm(false);
    ALARM_DIRECTION |= ALARM_BIT;
    DDRB |= LED_BIT;

    UCSR0A = USE_2X ? _BV(U2X0) : 0u;
    UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
    UBRR0H = UBRRH_VALUE;
    UBRR0L = UBRRL_VALUE;
    listen();

    TCCR0A = _BV(WGM01);            /* clear on a match */
    TCCR0B = _BV(CS01) | _BV(CS00); /* divide by 64 */
    OCR0A = (uint8_t)((F_CPU / 64000ul) - 1u);
    TIMSK0 = _BV(OCIE0A);
    sei();
}

size_t dpt_port_receive(uint8_t *bytes, size_t room)
{
    const size_t count = dpt_queue_take(&received, bytes, room);
    listen();
    return count;
}

size_t dpt_port_send(const uint8_t *bytes, size_t count)
{
    size_t sent = 0u;
    while ((sent < count) && bit_is_set(UCSR0A, UDRE0)) {
        UDR0 = bytes[sent++];
    }
    return sent;
}

uint32_t dpt_port_micros(void)
{
    uint32_t now = 0u;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE)
    {
        now = micros;
    }
    return now;
}

void dpt_port_idle(void)
{
    SMCR = _BV(SE); /* idle mode, in which the timer and the UART run on */
    cli();
    if (dpt_queue_length(&received) == 0u) {
        sei(); /* takes effect after the next instruction, so no byte slips in between */
        sleep_cpu();
    }
    sei();
    SMCR = 0u;
}

void dpt_port_alarm(bool on)
{
    if (on) {
        ALARM_PORT |= ALARM_BIT;
        PORTB |= LED_BIT;
    } else {
        ALARM_PORT &= (uint8_t)~ALARM_BIT;
        PORTB &= (uint8_t)~LED_BIT;
    }
}

void dpt_port_feed_watchdog(void)
{
    wdt_reset();
}
