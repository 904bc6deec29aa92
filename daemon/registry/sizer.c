#include "daemon/registry/sizer.h"

#include "common/macros.h"

static struct sizes sizes_of(const struct settings *settings)
{
    return (struct sizes){settings->pool.core, settings->pool.max};
}

void sizer_init(struct sizer *sizer, const struct settings *wanted, int64_t now_ns)
{
    governor_init(&sizer->governor, sizes_of(wanted));
    sizer_request(sizer, wanted, false, now_ns);
}

void sizer_request(struct sizer *sizer, const struct settings *wanted, bool force, int64_t now_ns)
{
    sizer->rules = (struct governor_rules){wanted->cooldown_ns, wanted->max_step};
    governor_request(&sizer->governor, sizer->rules, sizes_of(wanted), now_ns);
    if (force)
        governor_force(&sizer->governor, now_ns);
}

void sizer_observe(UNUSED struct sizer *sizer, UNUSED const struct figures *figures,
                   UNUSED int64_t now_ns)
{
}

struct governor_wait sizer_advance(struct sizer *sizer, int64_t now_ns)
{
    return governor_advance(&sizer->governor, sizer->rules, now_ns);
}

struct sizes sizer_current(const struct sizer *sizer)
{
    return governor_current(&sizer->governor);
}

struct sizes sizer_target(const struct sizer *sizer)
{
    return governor_target(&sizer->governor);
}

const char *sizer_reason(UNUSED const struct sizer *sizer)
{
    return NULL;
}

bool sizer_is_at_rest(UNUSED const struct sizer *sizer)
{
    return true;
}
