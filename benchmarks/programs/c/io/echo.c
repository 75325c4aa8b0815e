#include <err.h>
#include <sys/socket.h>

static char message[32768];

int main(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends)) err(1, "cannot connect the sockets");
    for (int i = 0; i < 100000; i++) {
        if (send(ends[i % 2], message, sizeof message, 0) < 0) err(1, "cannot send");
        if (recv(ends[1 - i % 2], message, sizeof message, 0) < 0) err(1, "cannot receive");
    }
}
