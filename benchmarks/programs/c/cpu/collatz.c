#include <stdio.h>

int main(void) {
    long best = 0, longest = 0;
    for (long start = 1; start < 3000000; start++) {
        long steps = 0;
        for (long n = start; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
        if (steps > longest) longest = steps, best = start;
    }
    printf("the longest chain starts at %ld and has %ld steps\n", best, longest);
}
