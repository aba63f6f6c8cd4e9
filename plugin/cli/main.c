#include <stdio.h>
#include <string.h>

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "--version") == 0) {
        return puts("roomstate " ROOMSTATE_VERSION) < 0;
    }
    fputs("usage: roomstate --version\n", stderr);
    return 2;
}
