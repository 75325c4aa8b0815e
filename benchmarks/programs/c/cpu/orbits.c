#include <math.h>
#include <stdio.h>

enum { BODIES = 200 };
static double x[BODIES], y[BODIES], vx[BODIES], vy[BODIES];

int main(void) {
    for (int i = 0; i < BODIES; i++) x[i] = i * cos(i), y[i] = i * sin(i);
    for (int step = 0; step < 1000; step++)
        for (int i = 0; i < BODIES; i++) {
            for (int j = 0; j < BODIES; j++) {
                double pull = pow(hypot(x[j] - x[i], y[j] - y[i]) + 0.1, -3);
                vx[i] += pull * (x[j] - x[i]), vy[i] += pull * (y[j] - y[i]);
            }
            x[i] += 0.01 * vx[i], y[i] += 0.01 * vy[i];
        }
    printf("final position of the first body: %f %f\n", x[0], y[0]);
}
