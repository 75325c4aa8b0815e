#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    for (int i = 0; i < 10000; i++) {
        int file = creat("draft", 0600);
        if (file < 0 || close(file)) err(1, "cannot create the file");
        if (rename("draft", "queued") || unlink("queued")) err(1, "cannot move the file");
    }
}
