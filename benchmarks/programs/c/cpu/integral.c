#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const long samples = 25000000;
    double sum = 0;
    for (long i = 0; i < samples; i++) {
        double x = drand48();
        sum += exp(-x * x) * log(1 + x);
    }
    printf("Monte Carlo estimate of the integral: %f\n", sum / samples);
}
