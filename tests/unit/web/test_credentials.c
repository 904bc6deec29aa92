#include "common/clock.h"
#include "daemon/web/credentials.h"
#include "tests/unit/common/testing.h"

static const struct caller admin = {.uid = 1000};

static void a_link_works_once_and_within_ten_minutes(UNUSED void **state)
{
    struct credentials credentials = {0};
    const char *late = credentials_invite(&credentials, &admin, 0);
    const char *timely = credentials_invite(&credentials, &admin, 1);
    assert_null(credentials_redeem(&credentials, late, 10 * MINUTE));
    assert_non_null(credentials_redeem(&credentials, timely, 10 * MINUTE));
    assert_null(credentials_redeem(&credentials, timely, 10 * MINUTE));
    credentials_free(&credentials);
}

static void a_session_ends_after_a_day_without_use(UNUSED void **state)
{
    struct credentials credentials = {0};
    const struct login *login =
        credentials_redeem(&credentials, credentials_invite(&credentials, &admin, 0), 0);
    assert_non_null(credentials_of_cookie(&credentials, login->cookie.text, 23 * HOUR));
    assert_non_null(credentials_of_bearer(&credentials, login->key.text, 46 * HOUR));
    assert_null(credentials_of_bearer(&credentials, login->key.text, 70 * HOUR));
    assert_null(credentials_of_cookie(&credentials, login->cookie.text, 70 * HOUR));
    credentials_free(&credentials);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_works_once_and_within_ten_minutes),
        cmocka_unit_test(a_session_ends_after_a_day_without_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
