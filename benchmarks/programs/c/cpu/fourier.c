#include <math.h>
#include <stdio.h>

enum { N = 5000 };
static double wave[N];

int main(void) {
    double peak = 0;
    for (int t = 0; t < N; t++) wave[t] = t % 50;
    for (int k = 1; k < N; k++) {
        double re = 0, im = 0;
        for (int t = 0; t < N; t++) re += wave[t] * cos(2 * M_PI * k * t / N), im += wave[t] * sin(2 * M_PI * k * t / N);
        peak = fmax(peak, sqrt(re * re + im * im));
    }
    printf("peak amplitude of the spectrum: %f\n", peak);
}
