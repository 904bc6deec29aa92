/* Like the other handlers here and the peers' consumers, it only counts its task. */
#include "bench/base/measure.h"

int main(void)
{
    ++*open_tally();
    return 0;
}
