/* Embedded executors for C++17: lambdas as tasks, and exceptions as failures. The rules are those
 * of executor_pool.h.
 *
 *     executord::pool pool("search-fanout", "io");
 *     auto answer = pool.submit([] { return 6 * 7; });
 *     std::cout << answer.get();
 */
#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "executor.h"

namespace executord
{

class error : public std::runtime_error
{
  public:
    explicit error(executor_code code) : std::runtime_error(executor_last_error()), code_(code)
    {
    }

    executor_code code() const noexcept
    {
        return code_;
    }

  private:
    executor_code code_;
};

/* As in executor_job. */
struct job_options {
    int32_t priority = 0;
    std::chrono::milliseconds deadline{0};
    size_t bytes = 0;
};

namespace detail
{

inline void check(executor_code code)
{
    if (code != EXECUTOR_OK)
        throw error(code);
}

inline int64_t timeout_ms(std::chrono::milliseconds timeout)
{
    return std::max<int64_t>(timeout.count(), 0);
}

template <class F> using result_of = std::decay_t<std::invoke_result_t<std::decay_t<F> &>>;

/* Written by the task, and read once its future is complete. */
template <class T> struct result {
    std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> value;
    std::exception_ptr thrown;
};

template <class F> struct task {
    F function;
    std::shared_ptr<result<result_of<F>>> out; /* null if there is no future */

    void call()
    {
        if constexpr (std::is_void_v<result_of<F>>)
            function();
        else if (out)
            out->value.emplace(function());
        else
            (void)function();
    }

    int fail(const char *message) noexcept
    {
        if (out)
            out->thrown = std::current_exception();
        return executor_fail(message);
    }

    static int run(void *argument) noexcept
    {
        auto *self = static_cast<task *>(argument);
        try {
            self->call();
            return 0;
        } catch (const std::exception &thrown) {
            return self->fail(thrown.what());
        } catch (...) {
            return self->fail("the task threw an exception");
        }
    }

    static void release(void *argument) noexcept
    {
        delete static_cast<task *>(argument);
    }
};

} // namespace detail

/* Destroying a future neither waits for its task nor cancels it. */
template <class T> class future
{
  public:
    /* Waits and moves the value out, so call it once. Throws what the task threw, or an error. */
    T get()
    {
        executor_code code = executor_future_wait(handle_.get(), EXECUTOR_FOREVER);
        if (code == EXECUTOR_FAILED && result_->thrown)
            std::rethrow_exception(result_->thrown);
        detail::check(code);
        if constexpr (!std::is_void_v<T>)
            return std::move(*result_->value);
    }

    /* The task's outcome, or TIMEOUT or DEADLOCK. */
    executor_code wait_for(std::chrono::milliseconds timeout) noexcept
    {
        return executor_future_wait(handle_.get(), detail::timeout_ms(timeout));
    }

    /* False if the task has already ended. */
    bool cancel() noexcept
    {
        return executor_future_cancel(handle_.get()) == EXECUTOR_OK;
    }

    /* `callback` takes the outcome, and must not throw. */
    template <class F> void on_done(F callback)
    {
        auto call = [](void *context, executor_code outcome) noexcept {
            std::unique_ptr<F> owned(static_cast<F *>(context));
            (*owned)(outcome);
        };
        F *copy = new F(std::move(callback));
        if (executor_code code = executor_future_on_done(handle_.get(), call, copy)) {
            delete copy;
            throw error(code);
        }
    }

  private:
    friend class pool;
    future() = default;

    std::unique_ptr<executor_future, void (*)(executor_future *)> handle_{nullptr,
                                                                          executor_future_free};
    std::shared_ptr<detail::result<T>> result_;
};

/* The destructor drains the pool and waits, so it must not run in one of the pool's tasks. */
class pool
{
  public:
    explicit pool(const char *name, const char *type = nullptr) : pool(name, options_of(type))
    {
    }

    pool(const char *name, const executor_pool_options &options)
    {
        detail::check(executor_pool_open(name, &options, &handle_));
    }

    pool(const pool &) = delete;
    pool &operator=(const pool &) = delete;

    ~pool()
    {
        executor_pool_close(handle_);
    }

    /* The function is destroyed before its future completes, whether or not it ran. */
    template <class F> future<detail::result_of<F>> submit(F &&function, job_options options = {})
    {
        future<detail::result_of<F>> made;
        detail::check(offer(executor_pool_submit, std::forward<F>(function), options, &made));
        return made;
    }

    /* Never waits or runs the function itself. Gives nothing if the pool is full. */
    template <class F>
    std::optional<future<detail::result_of<F>>> try_submit(F &&function, job_options options = {})
    {
        future<detail::result_of<F>> made;
        executor_code code =
            offer(executor_pool_try_submit, std::forward<F>(function), options, &made);
        if (code == EXECUTOR_BUSY)
            return std::nullopt;
        detail::check(code);
        return made;
    }

    /* submit() without a future. A throw only counts as a failed task. */
    template <class F> void post(F &&function, job_options options = {})
    {
        detail::check(offer(executor_pool_submit, std::forward<F>(function), options, nullptr));
    }

    void drain()
    {
        detail::check(executor_pool_drain(handle()));
    }

    void stop()
    {
        detail::check(executor_pool_stop(handle()));
    }

    /* After drain() or stop(): whether the pool ended in time. */
    bool await(std::chrono::milliseconds timeout)
    {
        executor_code code = executor_pool_await(handle(), detail::timeout_ms(timeout));
        if (code != EXECUTOR_TIMEOUT)
            detail::check(code);
        return code == EXECUTOR_OK;
    }

    executor_pool *handle() const noexcept
    {
        return handle_;
    }

  private:
    static executor_pool_options options_of(const char *type)
    {
        executor_pool_options options{};
        options.type = type;
        return options;
    }

    template <class F>
    executor_code offer(decltype(executor_pool_submit) *call, F &&function,
                        const job_options &options, future<detail::result_of<F>> *made)
    {
        using task = detail::task<std::decay_t<F>>;
        if (made)
            made->result_ = std::make_shared<detail::result<detail::result_of<F>>>();
        executor_job job{};
        job.run = task::run;
        job.argument = new task{std::forward<F>(function), made ? made->result_ : nullptr};
        job.release = task::release;
        job.priority = options.priority;
        job.deadline_ms = options.deadline.count();
        job.bytes = options.bytes;
        executor_future *accepted = nullptr;
        executor_code code = call(handle(), &job, made ? &accepted : nullptr);
        if (code != EXECUTOR_OK)
            task::release(job.argument);
        else if (made)
            made->handle_.reset(accepted);
        return code;
    }

    executor_pool *handle_ = nullptr;
};

} // namespace executord
