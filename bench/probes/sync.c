/* The disk's limit: write a page and sync it, over pages that exist or at the end of the file. */
#include <fcntl.h>
#include <unistd.h>

#include "bench/base/measure.h"

#define PAGE 4096
#define PAGES 1024

static int file;
static bool overwriting;
static struct slice page;

static void write_page(void)
{
    static off_t written;
    off_t index = overwriting ? written % PAGES : written;
    if (pwrite(file, page.data, PAGE, index * PAGE) != PAGE)
        err(1, "write");
    written++;
}

static void sync_page(void)
{
    write_page();
    if (fdatasync(file))
        err(1, "fdatasync");
}

int main(int count, char **words)
{
    if (count != 4)
        errx(2, "usage: sync SECONDS NEW-FILE overwriting|appending");
    overwriting = strcmp(words[3], "overwriting") == 0;
    page = make_payload(PAGE);
    file = open(words[2], O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0)
        err(1, "%s", words[2]);
    for (int i = 0; i < PAGES; i++)
        write_page();
    sync_page();
    measure_steps(1, parse_seconds_ns(words[1]), sync_page);
    return 0;
}
