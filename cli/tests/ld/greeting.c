#include <math.h>
#include <stdio.h>
#include <stdlib.h>

LOCAL int calls = 5;
int first_common, second_common[3];
char third_common;
volatile double two = 2;

__attribute__((constructor)) static void prepare(void) { calls++; }

int main(void) {
    printf("hello %d %.3f\n", calls + first_common + second_common[1] + third_common, sqrt(two));
    exit(0);
}
