/* A worker that upper-cases its payload. Build it with `cc upper.c -o upper`, and run it with
 * `worker: [./upper]`. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    FILE *tasks = fdopen(3, "r"), *replies = fdopen(4, "w");
    if (!tasks || !replies)
        return EXIT_FAILURE;
    fputs("READY\n", replies);
    char header[128]; /* TASK id attempt budget-ms length */
    while (fflush(replies) == 0 && fgets(header, sizeof header, tasks)) {
        size_t length = strtoull(strrchr(header, ' '), NULL, 10);
        unsigned char *payload = malloc(length + 1);
        if (!payload || fread(payload, 1, length, tasks) != length)
            exit(EXIT_FAILURE);
        for (size_t i = 0; i < length; i++)
            payload[i] = toupper(payload[i]);
        fprintf(replies, "OK %zu\n", length);
        fwrite(payload, 1, length, replies);
        free(payload);
    }
    return EXIT_SUCCESS;
}
