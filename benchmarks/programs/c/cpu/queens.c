#include <stdio.h>

static long place(unsigned all, unsigned columns, unsigned left, unsigned right) {
    long found = columns == all;
    for (unsigned open = all & ~(columns | left | right); open; open &= open - 1) {
        unsigned square = open & -open;
        found += place(all, columns | square, (left | square) << 1, (right | square) >> 1);
    }
    return found;
}

int main(void) {
    for (int size = 4; size <= 15; size++) printf("board %d: %ld solutions\n", size, place((1u << size) - 1, 0, 0, 0));
}
