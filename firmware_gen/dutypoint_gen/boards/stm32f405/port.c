/* STM32F405 at 2.7 to 3.6 V. Serial: USART1, TX on PA9, RX on PA10. Alarm: PB0, high on a fault.
 * The registers have the names of ST's reference manual, RM0090. */
#include "dpt_cortex_m.h"

#define RCC_CR REGISTER(0x40023800u)
#define RCC_PLLCFGR REGISTER(0x40023804u)
#define RCC_CFGR REGISTER(0x40023808u)
#define RCC_AHB1ENR REGISTER(0x40023830u)
#define RCC_APB2ENR REGISTER(0x40023844u)
enum { HSEON = 1 << 16, HSERDY = 1 << 17, PLLON = 1 << 24, PLLRDY = 1 << 25 };
enum { PLL_FIELDS = 0x0F437FFF, PLLN = 1 << 6, PLLSRC_HSE = 1 << 22, PLLQ = 1 << 24 };
enum { SW_PLL = 2, SWS = 3 << 2, SWS_PLL = 2 << 2, PPRE1_BY_4 = 5 << 10, PPRE2_BY_2 = 4 << 13 };
enum { GPIOAEN = 1 << 0, GPIOBEN = 1 << 1, USART1EN = 1 << 4 };

#define FLASH_ACR REGISTER(0x40023C00u)
#define FLASH_KEYR REGISTER(0x40023C04u)
#define FLASH_SR REGISTER(0x40023C0Cu)
#define FLASH_CR REGISTER(0x40023C10u)
#define LOCK 0x80000000u
enum { LATENCY = 7, WAIT_STATES = 5, ICEN = 1 << 9, DCEN = 1 << 10, ICRST = 1 << 11, DCRST = 1 << 12 };
enum { OLD_RESULTS = 0xF3, BSY = 1 << 16 };
enum { PG = 1 << 0, SER = 1 << 1, SNB = 1 << 3, PSIZE_32 = 2 << 8, STRT = 1 << 16 };

#define GPIOA_MODER REGISTER(0x40020000u)
#define GPIOA_PUPDR REGISTER(0x4002000Cu)
#define GPIOA_AFRH REGISTER(0x40020024u)
#define GPIOB_MODER REGISTER(0x40020400u)
#define GPIOB_BSRR REGISTER(0x40020418u)
enum { TX_PIN = 9, RX_PIN = 10, ALARM_PIN = 0, OUTPUT = 1, ALTERNATE = 2, PULL_UP = 1, AF_USART1 = 7 };

#define USART_SR REGISTER(0x40011000u)
#define USART_DR REGISTER(0x40011004u)
#define USART_BRR REGISTER(0x40011008u)
#define USART_CR1 REGISTER(0x4001100Cu)
enum { ORE = 1 << 3, RXNE = 1 << 5, TXE = 1 << 7 };
enum { RE = 1 << 2, TE = 1 << 3, RXNEIE = 1 << 5, UE = 1 << 13, USART1_INTERRUPT = 37 };

#define IWDG_KR REGISTER(0x40003000u)
#define IWDG_PR REGISTER(0x40003004u)
#define IWDG_RLR REGISTER(0x40003008u)
#define IWDG_SR REGISTER(0x4000300Cu)

#define CORE_HZ 168000000u
#define APB2_HZ (CORE_HZ / 2u)
#define START_READS 400000u    /* 0.1 s at least, at the 16 MHz of a reset */
#define CLOCK_READS 20000u     /* 5 ms at least; the PLL locks in 0.3 ms */
#define FLASH_READS 200000000u /* 4 s at least; erasing a sector takes up to 2 s */

#if defined(CRYSTAL_MHZ) && ((CRYSTAL_MHZ < 4) || (CRYSTAL_MHZ > 26))
#error "CRYSTAL_MHZ must be from 4 to 26"
#endif
#if (DPT_BAUD < 1300) || (DPT_BAUD > 2000000)
#error "USART1 cannot make this baud rate"
#endif

static dpt_queue_t received;
static volatile uint32_t micros;

void systick_handler(void);
void systick_handler(void)
{
    micros += 1000u;
}

static void on_serial(void)
{
    if (dpt_queue_is_full(&received)) {
        dpt_interrupt_off(USART1_INTERRUPT);
    } else if ((USART_SR & (RXNE | ORE)) != 0u) { /* reading SR and then DR clears an overrun */
        dpt_queue_put(&received, (uint8_t)USART_DR);
    }
}

DPT_HANDLERS = {[USART1_INTERRUPT] = on_serial};

/* 8 s, and 5.5 s with the low-speed oscillator at its fastest. */
static void start_watchdog(void)
{
    IWDG_KR = 0xCCCCu; /* start, and with it the oscillator */
    IWDG_KR = 0x5555u; /* unlock */
    IWDG_PR = 4u;      /* divide by 64 */
    IWDG_RLR = 0xFFFu;
    (void)dpt_await(&IWDG_SR, 3u, 0u, START_READS);
    dpt_port_feed_watchdog();
}

/* The PLL's source, and the divider that makes 1 MHz of it. */
static uint32_t start_oscillator(void)
{
#ifdef CRYSTAL_MHZ
    RCC_CR |= HSEON;
    if (dpt_await(&RCC_CR, HSERDY, HSERDY, START_READS)) {
        return PLLSRC_HSE | CRYSTAL_MHZ;
    }
    RCC_CR &= ~(uint32_t)HSEON;
#endif
    return 16u;
}

/* 1 MHz x 336 / 2. The regulator leaves reset in scale 1, which 168 MHz needs. */
static void start_clocks(void)
{
    const uint32_t source = start_oscillator();
    RCC_PLLCFGR = (RCC_PLLCFGR & ~(uint32_t)PLL_FIELDS) | source | (336u * PLLN) | (7u * PLLQ);
    RCC_CR |= PLLON;
    FLASH_ACR = WAIT_STATES | ICEN | DCEN;
    (void)dpt_await(&FLASH_ACR, LATENCY, WAIT_STATES, CLOCK_READS);
    RCC_CFGR = PPRE1_BY_4 | PPRE2_BY_2;
    (void)dpt_await(&RCC_CR, PLLRDY, PLLRDY, CLOCK_READS);
    RCC_CFGR = PPRE1_BY_4 | PPRE2_BY_2 | SW_PLL; /* the chip switches only once the PLL has locked */
    (void)dpt_await(&RCC_CFGR, SWS, SWS_PLL, CLOCK_READS);
}

void dpt_port_start(void)
{
    start_watchdog();
    start_clocks();
    RCC_AHB1ENR |= GPIOAEN | GPIOBEN;
    RCC_APB2ENR |= USART1EN;
    (void)RCC_APB2ENR; /* a peripheral ignores writes in the first cycles of its clock */

    dpt_port_alarm(false);
    GPIOB_MODER |= OUTPUT << (2 * ALARM_PIN);
    GPIOA_AFRH |= (AF_USART1 << (4 * (TX_PIN - 8))) | (AF_USART1 << (4 * (RX_PIN - 8)));
    GPIOA_PUPDR |= PULL_UP << (2 * RX_PIN);
    GPIOA_MODER |= (ALTERNATE << (2 * TX_PIN)) | (ALTERNATE << (2 * RX_PIN));

    USART_BRR = (APB2_HZ + (DPT_BAUD / 2u)) / DPT_BAUD;
    USART_CR1 = UE | TE | RE | RXNEIE;
    dpt_interrupt_on(USART1_INTERRUPT);
    dpt_systick_start(CORE_HZ);
}

size_t dpt_port_receive(uint8_t *bytes, size_t room)
{
    const size_t count = dpt_queue_take(&received, bytes, room);
    dpt_interrupt_on(USART1_INTERRUPT);
    return count;
}

size_t dpt_port_send(const uint8_t *bytes, size_t count)
{
    size_t sent = 0u;
    while ((sent < count) && ((USART_SR & TXE) != 0u)) {
        USART_DR = bytes[sent++];
    }
    return sent;
}

uint32_t dpt_port_micros(void)
{
    return micros;
}

void dpt_port_idle(void)
{
    dpt_sleep_if_empty(&received);
}

void dpt_port_alarm(bool on)
{
    GPIOB_BSRR = 1u << (on ? ALARM_PIN : (ALARM_PIN + 16));
}

void dpt_port_feed_watchdog(void)
{
    IWDG_KR = 0xAAAAu;
}

static void await_flash(void)
{
    __asm__ volatile("dsb" ::: "memory");
    (void)dpt_await(&FLASH_SR, BSY, 0u, FLASH_READS);
}

/* The caches are off while the flash changes, and are emptied after it. */
static void open_flash(uint32_t operation)
{
    await_flash();
    FLASH_ACR = WAIT_STATES;
    FLASH_CR = LOCK; /* a probe may have left it open, and keys written then are a bus error */
    FLASH_KEYR = 0x45670123u;
    FLASH_KEYR = 0xCDEF89ABu;
    FLASH_SR = OLD_RESULTS;
    FLASH_CR = PSIZE_32 | operation;
}

static void close_flash(void)
{
    FLASH_CR = LOCK;
    FLASH_ACR = WAIT_STATES | ICRST | DCRST;
    FLASH_ACR = WAIT_STATES;
    FLASH_ACR = WAIT_STATES | ICEN | DCEN;
}

/* Sectors 0 to 3 have 16 kB, sector 4 has 64 kB, and the others 128 kB. */
void dpt_port_erase(const uint8_t *page)
{
    const uint32_t kilobytes = ((uintptr_t)page - 0x08000000u) / 1024u;
    const uint32_t sector = (kilobytes < 64u) ? (kilobytes / 16u) : (4u + (kilobytes / 128u));
    open_flash(SER | (sector * SNB));
    FLASH_CR = PSIZE_32 | SER | (sector * SNB) | STRT;
    await_flash();
    close_flash();
}

void dpt_port_program(const uint8_t *flash, const uint8_t *bytes, size_t count)
{
    open_flash(PG);
    for (size_t at = 0u; at < count; at += 4u) {
        REGISTER((uintptr_t)&flash[at]) = dpt_word_at(&bytes[at]);
        await_flash();
    }
    close_flash();
}
