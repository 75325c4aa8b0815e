#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const long limit = 100000000;
    char *composite = calloc(limit, 1);
    long primes = 0;
    for (long n = 2; n < limit; n++) {
        if (composite[n]) continue;
        primes++;
        for (long multiple = n * n; multiple < limit; multiple += n) composite[multiple] = 1;
    }
    printf("%ld primes below %ld\n", primes, limit);
}
