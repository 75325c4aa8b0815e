#include <err.h>
#include <fcntl.h>
#include <unistd.h>

static char block[1 << 20];

int main(void) {
    int file = open("data", O_RDWR | O_CREAT, 0600);
    if (write(file, block, sizeof block) < 0 || fsync(file)) err(1, "cannot write the file");
    for (int i = 0; i < 300; i++) {
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
        if (lseek(file, 0, SEEK_SET) || read(file, block, sizeof block) < 0) err(1, "cannot read the file");
    }
    return unlink("data");
}
