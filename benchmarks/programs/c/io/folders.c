#include <dirent.h>
#include <err.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void) {
    for (int i = 0; i < 1000; i++) {
        if (mkdir("folder", 0700) || symlink("..", "folder/link")) err(1, "cannot create the directory");
        DIR *folder = opendir("folder");
        while (readdir(folder)) {}
        if (closedir(folder) || unlink("folder/link") || rmdir("folder")) err(1, "cannot remove the directory");
    }
}
