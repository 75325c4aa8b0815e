#include <stdio.h>

int main(void) {
    long inside = 0;
    for (int row = 0; row < 1000; row++)
        for (int column = 0; column < 1000; column++) {
            double re = 0, im = 0;
            int steps = 0;
            for (; steps < 1000 && re * re + im * im < 4; steps++) {
                double next = re * re - im * im + column * 0.003 - 2;
                im = 2 * re * im + row * 0.003 - 1.5, re = next;
            }
            inside += steps == 1000;
        }
    printf("%ld pixels are inside the set\n", inside);
}
