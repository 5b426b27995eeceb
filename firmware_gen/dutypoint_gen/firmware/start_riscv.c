/* Start-up for RV32 in machine mode. A trap waits for the watchdog. */
void reset(void);

__attribute__((naked, section(".vectors"))) void reset(void)
{
    __asm__ volatile("la sp, stack_top\n"
                     "la t0, 1f\n"
                     "csrw mtvec, t0\n"
                     "tail start_program\n"
                     ".balign 4\n"
                     "1: j 1b\n");
}
