#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static char page[4096];

int main(void) {
    int file = open("table", O_RDWR | O_CREAT | O_DSYNC, 0600);
    if (ftruncate(file, 1 << 26)) err(1, "cannot size the table");
    for (int i = 0; i < 500; i++) {
        off_t offset = rand() % 16384 * sizeof page;
        if (pread(file, page, sizeof page, offset) < 0 || pwrite(file, page, sizeof page, offset) < 0)
            err(1, "cannot update the block at offset %ld", offset);
    }
    return unlink("table");
}
