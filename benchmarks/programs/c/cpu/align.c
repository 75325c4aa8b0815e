#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 20000 };
static char a[LENGTH], b[LENGTH];
static int cost[2][LENGTH + 1];

static int least(int x, int y) { return x < y ? x : y; }

int main(void) {
    for (int i = 0; i < LENGTH; i++) a[i] = "ACGT"[rand() % 4], b[i] = "ACGT"[rand() % 4], cost[0][i + 1] = i + 1;
    for (int i = 0; i < LENGTH; i++) {
        int *above = cost[i % 2], *row = cost[1 - i % 2];
        row[0] = i + 1;
        for (int j = 0; j < LENGTH; j++) row[j + 1] = least(above[j] + (a[i] != b[j]), 1 + least(row[j], above[j + 1]));
    }
    printf("edit distance between the sequences: %d\n", cost[LENGTH % 2][LENGTH]);
}
