#define _XOPEN_SOURCE 700
#include <ftw.h>
#include <stdio.h>

static long bytes;

static int add(const char *path, const struct stat *status, int kind, struct FTW *place) {
    if (kind == FTW_F) bytes += status->st_size;
    return 0;
}

int main(void) {
    if (nftw("/usr/share", add, 32, FTW_PHYS)) perror("cannot walk the directory");
    printf("%ld bytes in files\n", bytes);
}
