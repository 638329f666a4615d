/* newlib's printf and libgcc's floating point, with output through semihosting. */

#include <math.h>
#include <stdio.h>

int _write(int file, const char *bytes, int count) {
    (void)file;
    for (int i = 0; i < count; i++) {
        register int operation __asm__("r0") = 3; /* SYS_WRITEC */
        register const char *byte __asm__("r1") = bytes + i;
        __asm__ volatile("bkpt 0xab" : "+r"(operation) : "r"(byte) : "memory");
    }
    return count;
}

static volatile float height_km;

__attribute__((constructor)) static void launch(void) {
    height_km = 408.0f;
}

__attribute__((noinline, section(".ramfunc"))) double period(float radius_km) {
    return 2 * M_PI * sqrt(pow(radius_km, 3) / 398600.4418);
}

int main(void) {
    double seconds = period(6371.0f + height_km);
    printf("One orbit takes %.3f minutes: %lld a year\n", seconds / 60, 31557600LL / (long long)seconds);
    return fflush(stdout);
}
