#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 5000000 };
static int numbers[COUNT];

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void) {
    for (int i = 0; i < COUNT; i++) numbers[i] = rand();
    qsort(numbers, COUNT, sizeof *numbers, compare);
    printf("median: %d\n", numbers[COUNT / 2]);
}
