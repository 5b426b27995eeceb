void dpt_firmware_start(void);
void dpt_firmware_poll(void);

int main(void)
{
    dpt_firmware_start();
    for (;;) {
        dpt_firmware_poll();
    }
}
