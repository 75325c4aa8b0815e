#include <err.h>
#include <sys/wait.h>
#include <unistd.h>

static char block[65536];

int main(void) {
    int ends[2];
    if (pipe(ends)) err(1, "cannot open a pipe");
    if (!fork()) {
        close(ends[1]);
        while (read(ends[0], block, sizeof block) > 0) {}
        return 0;
    }
    for (int i = 0; i < 20000; i++)
        if (write(ends[1], block, sizeof block) < 0) err(1, "cannot write to the pipe");
    close(ends[1]);
    wait(NULL);
}
