#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 500 };

int main(void) {
    int file = open("mapped", O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, PAGE * PAGES)) err(1, "cannot size the file");
    char *pages = mmap(NULL, PAGE * PAGES, PROT_WRITE, MAP_SHARED, file, 0);
    if (pages == MAP_FAILED) err(1, "cannot map the file");
    for (int i = 0; i < PAGES; i++) {
        pages[i * PAGE] = 1;
        if (msync(pages + i * PAGE, PAGE, MS_SYNC)) err(1, "cannot flush to disk");
    }
    return unlink("mapped");
}
