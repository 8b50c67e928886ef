/* SPDX-License-Identifier: MIT */
/*
 * Owning C++17 types for libktwheel. Each member function is the C call of the
 * same name, which libktwheel(3) describes, and throws std::system_error where
 * that returns an error.
 *
 * Wheels and timers can be moved but not copied, and destroyed in any order, also
 * by a callback. A timer that has been moved from, or whose wheel is gone, is not
 * pending, and arming it throws.
 */
#ifndef KTWHEEL_HPP
#define KTWHEEL_HPP

#include <ktwheel.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <ratio>
#include <system_error>
#include <type_traits>
#include <utility>

namespace ktwheel
{

/*
 * A time on a wheel's clock. By default that is the clock of steady_clock::now().
 * For a wheel with another clock, start from wheel::now().
 */
using time_point = std::chrono::time_point<std::chrono::steady_clock,
					   std::chrono::nanoseconds>;

namespace detail
{

/* This is out of line so that a call which succeeds pays only for the test. */
[[noreturn, gnu::cold, gnu::noinline]] inline void fail(int error,
							const char *call)
{
	throw std::system_error(-error, std::generic_category(), call);
}

inline int check(int result, const char *call)
{
	if (result < 0)
		fail(result, call);
	return result;
}

/* The library treats every time from this one upwards as never. */
inline constexpr std::uint64_t never = INT64_MAX;

/* Converts @count units of @Unit nanoseconds, rounding up and saturating. */
template <class Unit, class Rep>
constexpr std::uint64_t integer_to_ns(Rep count)
{
	constexpr std::uint64_t num = Unit::num, den = Unit::den;
	using wide = std::common_type_t<Rep, std::uint64_t>;

	static_assert(den - 1 <= never / num, "the period is too irregular");
	if (count <= 0)
		return 0;
	const wide whole = static_cast<wide>(count) / den;
	const wide rest = static_cast<wide>(count) % den;

	if (num > 1 || sizeof(Rep) > sizeof(never))
		if (whole > never / num)
			return never;
	return static_cast<std::uint64_t>(whole * num +
					  (rest * num + den - 1) / den);
}

template <class Unit>
constexpr std::uint64_t float_to_ns(long double count)
{
	const long double ns = count * Unit::num / Unit::den;

	if (ns <= 0)
		return 0;
	if (ns >= static_cast<long double>(never))
		return never;
	if (!(ns > 0))
		fail(-EDOM, "a duration is not a number");
	const auto whole = static_cast<std::uint64_t>(ns);

	return whole + (static_cast<long double>(whole) < ns);
}

inline time_point to_time_point(std::uint64_t ns) noexcept
{
	return time_point(time_point::duration(
		static_cast<time_point::rep>(ns < never ? ns : never)));
}

} // namespace detail

/*
 * A parameter that accepts any std::chrono::duration. It is rounded up to whole
 * nanoseconds, so no timer is early. A negative one counts as zero, one of 292
 * years or more means never, and a NaN throws.
 */
class duration
{
public:
	constexpr duration() noexcept = default;

	template <class Rep, class Period>
	constexpr duration(std::chrono::duration<Rep, Period> value)
	{
		using unit = std::ratio_divide<Period, std::nano>;

		if constexpr (std::is_floating_point_v<Rep>)
			ns_ = detail::float_to_ns<unit>(value.count());
		else
			ns_ = detail::integer_to_ns<unit>(value.count());
	}

	constexpr std::uint64_t ns() const noexcept
	{
		return ns_;
	}

private:
	std::uint64_t ns_ = 0;
};

/* The same for a time_point of any precision. */
class instant : private duration
{
public:
	using duration::ns;

	template <class Duration>
	constexpr instant(
		std::chrono::time_point<time_point::clock, Duration> value)
		: duration(value.time_since_epoch())
	{
	}
};

/* Why a callback runs; see ktw_expiry(3). */
struct expiry {
	time_point deadline;
	time_point fired;
	std::uint64_t count;
};

class wheel
{
public:
	wheel() : wheel(ktw_options{})
	{
	}

	explicit wheel(const ktw_options &options)
	{
		detail::check(ktw_open(&wheel_, &options), "ktw_open");
	}

	wheel(wheel &&other) noexcept
		: wheel_(std::exchange(other.wheel_, nullptr))
	{
	}

	wheel &operator=(wheel &&other) noexcept
	{
		ktw *const taken = std::exchange(other.wheel_, nullptr);

		ktw_close_with_timers(wheel_);
		wheel_ = taken;
		return *this;
	}

	~wheel()
	{
		ktw_close_with_timers(wheel_);
	}

	/*
	 * These four return the number of callbacks that ran. A wait that a signal
	 * handler ends returns 0. An exception from a callback passes through them,
	 * and the timers that were still due run in the next call.
	 */
	int wait()
	{
		return wait_until(time_point::max());
	}

	int wait_until(instant until)
	{
		return wait_until_ns(until.ns());
	}

	int wait_for(duration timeout)
	{
		const std::uint64_t start = ktw_now(wheel_);

		return wait_until_ns(timeout.ns() < KTW_NEVER - start ?
					     start + timeout.ns() :
					     KTW_NEVER);
	}

	int dispatch(unsigned int max = 0)
	{
		return detail::check(ktw_dispatch(wheel_, max), "ktw_dispatch");
	}

	int fd()
	{
		return detail::check(ktw_fd(wheel_), "ktw_fd");
	}

	time_point now() const noexcept
	{
		return detail::to_time_point(ktw_now(wheel_));
	}

	/* How long a loop may sleep before it dispatches; empty if for ever. */
	std::optional<std::chrono::nanoseconds> timeout() noexcept
	{
		const std::int64_t ns = ktw_timeout_ns(wheel_);

		if (ns < 0)
			return std::nullopt;
		return std::chrono::nanoseconds(ns);
	}

	int timeout_ms() noexcept
	{
		return ktw_timeout_ms(wheel_);
	}

	void clear() noexcept
	{
		ktw_clear(wheel_);
	}

	void trim()
	{
		detail::check(ktw_trim(wheel_), "ktw_trim");
	}

	void set_time(instant time)
	{
		detail::check(ktw_set_time(wheel_, time.ns()), "ktw_set_time");
	}

	/* For the other C calls. Do not close it. */
	ktw *native_handle() const noexcept
	{
		return wheel_;
	}

private:
	/* A callback may destroy this object, so nothing uses it after the call. */
	int wait_until_ns(std::uint64_t until)
	{
		const int ran = ktw_wait(wheel_, until < detail::never ?
							 until :
							 KTW_NEVER);

		return ran == -EINTR ? 0 : detail::check(ran, "ktw_wait");
	}

	ktw *wheel_ = nullptr;
};

namespace detail
{

inline expiry to_expiry(const ktw_expiry *from) noexcept
{
	return { to_time_point(from->deadline_ns),
		 to_time_point(from->fired_ns), from->count };
}

/*
 * A timer or retry holds one reference to its state, and a running callback holds
 * another. So a callable that destroys its own timer keeps its captures until it
 * returns.
 */
struct counted {
	virtual ~counted() = default;

	std::atomic<unsigned int> references{ 1 };
};

struct drop_reference {
	void operator()(counted *state) const noexcept
	{
		if (--state->references == 0)
			delete state;
	}
};

using reference = std::unique_ptr<counted, drop_reference>;

/* The C structures and the callable, in memory that does not move. */
template <class Storage, class Function>
struct state final : counted {
	explicit state(Function &&from) : callable(std::move(from))
	{
		if constexpr (std::is_pointer_v<Function>)
			if (!callable)
				fail(-EINVAL, "a callback is null");
	}

	/* Passes the expiry after the other arguments, if the callable takes it. */
	template <class... Arguments>
	void call(const ktw_expiry *why, Arguments... arguments)
	{
		references++;
		const reference running(this);

		if constexpr (std::is_invocable_v<Function &, Arguments...,
						  expiry>)
			callable(arguments..., to_expiry(why));
		else
			callable(arguments...);
	}

	Storage storage{};
	Function callable;
};

struct retry_storage {
	ktw_retry retry;
	ktw_retry_policy policy;
};

/* What timer and retry share: they own a state, or else are empty. */
template <class Handle, void (*destroy)(Handle *)>
class owner
{
public:
	/* For the other C calls. Do not initialise or destroy it. */
	Handle *native_handle() const noexcept
	{
		return handle_;
	}

protected:
	owner() noexcept = default;

	owner(owner &&other) noexcept
		: handle_(std::exchange(other.handle_, &empty_)),
		  state_(std::move(other.state_))
	{
	}

	owner &operator=(owner &&other) noexcept
	{
		replace(std::exchange(other.handle_, &empty_),
			std::move(other.state_));
		return *this;
	}

	~owner()
	{
		destroy(handle_);
	}

	void replace(Handle *handle, reference state) noexcept
	{
		/* This waits for a callback, which may still be using handle_. */
		destroy(handle_);
		handle_ = handle;
		state_.swap(state);
	}

private:
	/* The library takes this for a destroyed timer, so no call needs a test. */
	static inline Handle empty_{};

	Handle *handle_ = &empty_;
	reference state_;
};

} // namespace detail

class timer : public detail::owner<ktw_timer, ktw_timer_destroy>
{
public:
	timer() noexcept = default;

	/*
	 * @callable takes a ktwheel::expiry or no argument, and need not be
	 * copyable. @flags may be KTW_EXACT. Only this and attach() allocate.
	 */
	template <class Function>
	timer(wheel &on, Function callable, unsigned int flags = 0)
	{
		using state = detail::state<ktw_timer, Function>;

		static_assert(std::is_invocable_v<Function &> ||
				      std::is_invocable_v<Function &, expiry>,
			      "a timer calls f() or f(ktwheel::expiry)");
		auto created = std::make_unique<state>(std::move(callable));
		ktw_timer *const handle = &created->storage;
		ktw_callback *const callback =
			[](ktw_timer *, const ktw_expiry *why, void *data) {
				static_cast<state *>(data)->call(why);
			};

		detail::check(ktw_timer_init(handle, on.native_handle(), flags,
					     callback, created.get()),
			      "ktw_timer_init");
		replace(handle, detail::reference(created.release()));
	}

	void arm_in(duration delay)
	{
		detail::check(ktw_arm_in(native_handle(), delay.ns()),
			      "ktw_arm_in");
	}

	void arm_at(instant time)
	{
		detail::check(ktw_arm_at(native_handle(), time.ns()),
			      "ktw_arm_at");
	}

	void arm_by(instant time)
	{
		detail::check(ktw_arm_by(native_handle(), time.ns()),
			      "ktw_arm_by");
	}

	void arm_every(instant first, duration period)
	{
		detail::check(ktw_arm_every(native_handle(), first.ns(),
					    period.ns()),
			      "ktw_arm_every");
	}

	void arm_rate(instant first, std::uint32_t count,
		      std::uint32_t seconds = 1)
	{
		detail::check(ktw_arm_rate(native_handle(), first.ns(), count,
					   seconds),
			      "ktw_arm_rate");
	}

	void set_slack(duration slack)
	{
		detail::check(ktw_timer_set_slack(native_handle(), slack.ns()),
			      "ktw_timer_set_slack");
	}

	bool cancel() noexcept
	{
		return ktw_cancel(native_handle());
	}

	bool cancel_sync() noexcept
	{
		return ktw_cancel_sync(native_handle());
	}

	bool pending() const noexcept
	{
		return ktw_pending(native_handle());
	}

	/* This is time_point::max() where C has KTW_NEVER. */
	time_point deadline() const noexcept
	{
		return detail::to_time_point(ktw_deadline(native_handle()));
	}

	void detach()
	{
		detail::check(ktw_timer_detach(native_handle()),
			      "ktw_timer_detach");
	}

	void attach(wheel &to)
	{
		detail::check(ktw_timer_attach(native_handle(),
					       to.native_handle()),
			      "ktw_timer_attach");
	}
};

/* A schedule of retransmissions; see ktw_retry_policy(3). */
struct retry_policy {
	duration first = {};
	duration max = {};
	double factor = 2;
	double jitter = 0;
	std::uint32_t max_attempts = 0;
	std::uint32_t seed = 0;
};

enum class retry_event {
	resend = KTW_RETRY_RESEND,
	give_up = KTW_RETRY_GIVE_UP,
};

class retry : public detail::owner<ktw_retry, ktw_retry_destroy>
{
public:
	retry() noexcept = default;

	/*
	 * @policy is copied. @callable takes a ktwheel::retry_event, and after it
	 * optionally a ktwheel::expiry.
	 */
	template <class Function>
	retry(wheel &on, const retry_policy &policy, Function callable)
	{
		using state = detail::state<detail::retry_storage, Function>;

		static_assert(
			std::is_invocable_v<Function &, retry_event> ||
				std::is_invocable_v<Function &, retry_event,
						    expiry>,
			"a retry calls f(event) or f(event, ktwheel::expiry)");
		auto created = std::make_unique<state>(std::move(callable));
		detail::retry_storage &storage = created->storage;
		ktw_retry_callback *const callback =
			[](ktw_retry *, ktw_retry_event event,
			   const ktw_expiry *why, void *data) {
				static_cast<state *>(data)->call(
					why, static_cast<retry_event>(event));
			};

		storage.policy.first_ns = policy.first.ns();
		storage.policy.max_ns = policy.max.ns();
		storage.policy.factor = policy.factor;
		storage.policy.jitter = policy.jitter;
		storage.policy.max_attempts = policy.max_attempts;
		storage.policy.seed = policy.seed;
		detail::check(ktw_retry_init(&storage.retry, on.native_handle(),
					     &storage.policy, callback,
					     created.get()),
			      "ktw_retry_init");
		replace(&storage.retry, detail::reference(created.release()));
	}

	void start()
	{
		detail::check(ktw_retry_start(native_handle()),
			      "ktw_retry_start");
	}

	bool ack() noexcept
	{
		return ktw_retry_ack(native_handle());
	}

	unsigned int attempts() const noexcept
	{
		return ktw_retry_attempts(native_handle());
	}

	void detach()
	{
		detail::check(ktw_retry_detach(native_handle()),
			      "ktw_retry_detach");
	}

	void attach(wheel &to)
	{
		detail::check(ktw_retry_attach(native_handle(),
					       to.native_handle()),
			      "ktw_retry_attach");
	}
};

} // namespace ktwheel

#endif /* KTWHEEL_HPP */
