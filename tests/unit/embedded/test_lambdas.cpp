/* The C++ header, against the library as it is shipped. */
#include "executor.hpp"

#include <atomic>
#include <csetjmp>
#include <cstdarg>
#include <future>
#include <string>
#include <unistd.h>

extern "C" {
#include <cmocka.h>
}

using namespace std::chrono_literals;

static executor_pool_options alone(const char *settings)
{
    executor_pool_options options{};
    options.fallback = settings;
    options.socket_path = "/dev/null/no-daemon";
    return options;
}

template <class F> static executor_code code_thrown_by(F function)
{
    try {
        function();
    } catch (const executord::error &thrown) {
        return thrown.code();
    }
    return EXECUTOR_OK;
}

static void lambdas_return_values(void **)
{
    executord::pool pool("lambdas", alone("core=2"));
    auto moved =
        pool.submit([own = std::make_unique<int>(42)]() mutable { return std::move(own); });
    assert_int_equal(*moved.get(), 42);
    int counter = 0;
    auto count = [&] { counter++; };
    pool.submit(count).get();
    pool.post(count);
    pool.drain();
    assert_true(pool.await(1h));
    assert_int_equal(counter, 2);
    assert_int_equal(code_thrown_by([&] { pool.post(count); }), EXECUTOR_SHUTDOWN);
}

static void a_throw_fails_the_future(void **)
{
    executord::pool pool("lambdas", alone("core=1"));
    pool.post([] { throw 1; });
    auto failing = pool.submit([]() -> int { throw std::out_of_range("no such order"); });
    assert_int_equal(failing.wait_for(1h), EXECUTOR_FAILED);
    assert_string_equal(executor_last_error(), "no such order");
    pool.submit([] {}).get();
    std::string caught;
    try {
        failing.get();
    } catch (const std::out_of_range &thrown) {
        caught = thrown.what();
    }
    assert_string_equal(caught.c_str(), "no such order");
    assert_int_equal(pool.submit([] { throw 1; }).wait_for(1h), EXECUTOR_FAILED);
}

static void captures_are_destroyed_however_the_task_ends(void **)
{
    auto token = std::make_shared<int>();
    std::promise<void> gate;
    executord::pool pool("lambdas", alone("core=1 queue=1"));
    pool.post([opened = gate.get_future()] { opened.wait(); });
    auto queued = pool.submit([token] {});
    executor_code heard = EXECUTOR_OK;
    queued.on_done([&heard, token](executor_code outcome) { heard = outcome; });
    assert_false(pool.try_submit([token] {}).has_value());
    assert_int_equal(code_thrown_by([&] { pool.submit([token] {}); }), EXECUTOR_BUSY);
    assert_int_equal(queued.wait_for(-1ms), EXECUTOR_TIMEOUT);
    assert_true(queued.cancel());
    assert_int_equal(heard, EXECUTOR_CANCELLED);
    assert_int_equal(code_thrown_by([&] { queued.get(); }), EXECUTOR_CANCELLED);

    executord::job_options hurried;
    hurried.deadline = 1ms;
    auto late = pool.try_submit([token] {}, hurried);
    assert_true(late && late->wait_for(1h) == EXECUTOR_EXPIRED);
    assert_int_equal(token.use_count(), 1);
    gate.set_value();
}

static void a_failed_open_throws(void **)
{
    assert_int_equal(code_thrown_by([] { executord::pool pool("lambdas", alone(nullptr)); }),
                     EXECUTOR_NO_DAEMON);
}

int main()
{
    alarm(60);
    const CMUnitTest tests[] = {
        cmocka_unit_test(lambdas_return_values),
        cmocka_unit_test(a_throw_fails_the_future),
        cmocka_unit_test(captures_are_destroyed_however_the_task_ends),
        cmocka_unit_test(a_failed_open_throws),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
