#include <err.h>
#include <fcntl.h>
#include <unistd.h>

int main(void) {
    int file = open("journal", O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (int i = 0; i < 500; i++)
        if (write(file, "entry\n", 6) != 6 || fsync(file)) err(1, "cannot append to the journal");
    return unlink("journal");
}
