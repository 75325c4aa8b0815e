#include <err.h>
#include <fcntl.h>
#include <unistd.h>

static char block[65536];

int main(void) {
    int source = open("/dev/zero", O_RDONLY), target = creat("copy", 0600);
    for (int i = 0; i < 2000; i++) {
        if (read(source, block, sizeof block) < 0) err(1, "cannot read the source");
        if (write(target, block, sizeof block) < 0) err(1, "cannot write the target");
    }
    return fdatasync(target) || unlink("copy");
}
