/* SPDX-License-Identifier: MIT */
/*
 * Owning C++17 types for libktwheel. Each member function is the C call of the
 * same name, which libktwheel(3) describes, and throws std::system_error where
 * that returns an error.
 *
 * Wheels, timers, senders and datagrams can be moved but not copied, and destroyed in any order, also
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
#include <functional>
#include <memory>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>

#include "ktwheel/clock.hpp"
#include "ktwheel/error.hpp"
#include "ktwheel/times.hpp"

namespace ktwheel
{

namespace detail
{

template <class Handle, void (*destroy)(Handle *)>
class owner;

} // namespace detail

class wheel
{
public:
	wheel() : wheel(ktw_options{})
	{
	}

	explicit wheel(const ktw_options &options) : clock_(options)
	{
		detail::check(ktw_open(&wheel_, &options), "ktw_open");
	}

	wheel(wheel &&other) noexcept
		: wheel_(std::exchange(other.wheel_, nullptr)),
		  clock_(other.clock_)
	{
	}

	wheel &operator=(wheel &&other) noexcept
	{
		ktw *const taken = std::exchange(other.wheel_, nullptr);
		const detail::wheel_clock clock = other.clock_;

		ktw_close(wheel_);
		wheel_ = taken;
		clock_ = clock;
		return *this;
	}

	~wheel()
	{
		ktw_close(wheel_);
	}

	/*
	 * These four return the number of callbacks that ran. A wait that a signal
	 * handler ends returns 0. An exception from a callback passes through them,
	 * and the timers that were still due run in the next call.
	 */
	int wait()
	{
		return wait_until_ns(KTW_NEVER);
	}

	int wait_until(detail::deadline until)
	{
		return wait_until_ns(clock_.convert(until, wheel_));
	}

	int wait_for(detail::delay timeout)
	{
		return wait_until_ns(ktw_now(wheel_) +
				     detail::at_least_zero(timeout.ns));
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

	void set_time(detail::deadline time)
	{
		detail::check(ktw_set_time(wheel_,
					   detail::at_least_zero(time.ns)),
			      "ktw_set_time");
	}

	/* For the other C calls. This object still owns the wheel. */
	ktw *native_handle() const noexcept
	{
		return wheel_;
	}

private:
	template <class Handle, void (*destroy)(Handle *)>
	friend class detail::owner;
	friend class sender;

	/* A callback may destroy this object, so nothing uses it after the call. */
	int wait_until_ns(std::uint64_t until)
	{
		const int ran = ktw_wait(wheel_, until < detail::never ?
							 until :
							 KTW_NEVER);

		return ran == -EINTR ? 0 : detail::check(ran, "ktw_wait");
	}

	ktw *wheel_ = nullptr;
	detail::wheel_clock clock_;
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

template <class Function>
using bool_operator = decltype(std::declval<Function &>().operator bool());

template <class Function>
using not_operator = decltype(std::declval<Function &>().operator!());

template <template <class> class Operator, class Function, class = void>
struct has : std::false_type {
};

template <template <class> class Operator, class Function>
struct has<Operator, Function, std::void_t<Operator<Function>>>
	: std::true_type {
};

/*
 * Whether a callable says that it has nothing to call. A class says so by an operator
 * for that purpose. A conversion to a number, to a pointer as a lambda has, or to any
 * type at all means something else.
 */
template <class Function>
bool is_null(Function &callable)
{
	struct any_type {
	};

	if constexpr (std::is_pointer_v<Function> ||
		      std::is_member_pointer_v<Function>)
		return callable == nullptr;
	else if constexpr (std::is_convertible_v<Function &, any_type>)
		return false;
	else if constexpr (has<bool_operator, Function>::value)
		return !callable.operator bool();
	else if constexpr (has<not_operator, Function>::value)
		if constexpr (std::is_same_v<not_operator<Function>, bool>)
			return !callable;
	return false;
}

template <class Function>
bool is_null(std::reference_wrapper<Function> &callable)
{
	return is_null(callable.get());
}

/* The C structures and the callable, in memory that does not move. */
template <class Storage, class Function>
struct state final : counted {
	explicit state(Function &&from) : callable(std::move(from))
	{
		if (is_null(callable))
			fail(-EINVAL, "a callback is empty");
	}

	/* Passes the expiry after the other arguments, if the callable takes it. */
	template <class... Arguments>
	void call(const ktw_expiry *why, Arguments... arguments)
	{
		references++;
		const reference running(this);

		if constexpr (std::is_invocable_v<Function &, Arguments...,
						  expiry>)
			std::invoke(callable, arguments..., to_expiry(why));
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

/*
 * The library takes this for a destroyed timer, retry or datagram. It is not an inline variable,
 * because GCC gives one a kind of symbol that keeps a plug-in loaded for good.
 */
[[gnu::weak, gnu::visibility("hidden")]] ktw_retry no_handle;

/* A retry or a datagram begins with a timer. */
template <class Handle>
ktw *wheel_of(const Handle *handle) noexcept
{
	static_assert(sizeof(Handle) <= sizeof(no_handle));
	return ktw_timer_wheel(reinterpret_cast<const ktw_timer *>(handle));
}

/* What timer, retry and datagram share: they own a state, or else are empty. */
template <class Handle, void (*destroy)(Handle *)>
class owner
{
public:
	/* For the other C calls. This object still owns the structure. */
	Handle *native_handle() const noexcept
	{
		return handle_ ? handle_ :
				 reinterpret_cast<Handle *>(&no_handle);
	}

protected:
	owner() noexcept = default;

	owner(owner &&other) noexcept
		: handle_(std::exchange(other.handle_, nullptr)),
		  clock_(std::exchange(other.clock_, {})),
		  state_(std::move(other.state_))
	{
	}

	owner &operator=(owner &&other) noexcept
	{
		owner taken(std::move(other));

		/* The old state ends with @taken, so its captures find this object whole. */
		stop();
		std::swap(handle_, taken.handle_);
		std::swap(clock_, taken.clock_);
		state_.swap(taken.state_);
		taken.handle_ = nullptr;
		return *this;
	}

	~owner()
	{
		stop();
	}

	/* @on is a wheel, or a sender. */
	template <class Parent>
	void adopt(const Parent &on, Handle *handle, counted *state) noexcept
	{
		handle_ = handle;
		clock_ = on.clock_;
		state_.reset(state);
	}

	std::uint64_t convert(deadline time) const noexcept
	{
		if (time.from == source::wheel)
			return at_least_zero(time.ns);
		return clock_.convert(time, wheel_of(native_handle()));
	}

	/* It is null when empty: no_handle may belong to a plug-in that is unloaded. */
	Handle *handle_ = nullptr;
	wheel_clock clock_;

private:
	/*
	 * Destroys the C structure, which waits for a running callback. That callback may
	 * meanwhile assign to this object, and so drop the state or bring a new one.
	 */
	void stop() noexcept
	{
		while (Handle *const handle = handle_) {
			state_->references++;
			const reference waiting(state_.get());

			destroy(handle);
			if (handle == handle_)
				break;
		}
	}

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
		adopt(on, handle, created.release());
	}

	void arm_in(detail::delay delay)
	{
		detail::check(
			clock_.is_direct(delay.ns) ?
				ktw_arm_in(handle_, static_cast<std::uint64_t>(
							    delay.ns)) :
				ktw_arm_in(native_handle(),
					   detail::at_least_zero(delay.ns)),
			"ktw_arm_in");
	}

	void arm_at(detail::deadline time)
	{
		detail::check(arm<ktw_arm_at>(time), "ktw_arm_at");
	}

	void arm_by(detail::deadline time)
	{
		detail::check(arm<ktw_arm_by>(time), "ktw_arm_by");
	}

	/* Deadlines before the zero of the wheel's clock are left out. */
	void arm_every(detail::first_deadline first, duration period)
	{
		detail::check(is_plain(first) && !period.exact_.numerator ?
				      ktw_arm_every(handle_,
						    static_cast<std::uint64_t>(
							    first.exact_.ns),
						    period.ns()) :
				      arm_fraction(first, period.exact_),
			      "ktw_arm_every");
	}

	void arm_rate(detail::first_deadline first, std::uint32_t count,
		      std::uint32_t seconds = 1)
	{
		detail::check(is_plain(first) ?
				      ktw_arm_rate(handle_, first.ns(), count,
						   seconds) :
				      arm_fraction(first,
						   period_of(count, seconds)),
			      "ktw_arm_rate");
	}

	void set_slack(detail::delay slack)
	{
		detail::check(ktw_timer_set_slack(native_handle(),
						  detail::at_least_zero(
							  slack.ns)),
			      "ktw_timer_set_slack");
	}

	bool cancel() noexcept
	{
		return handle_ && ktw_cancel(handle_);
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

private:
	template <int (*call)(ktw_timer *, std::uint64_t)>
	int arm(detail::deadline time) noexcept
	{
		if (clock_.is_direct(time.ns, time.from))
			return call(handle_,
				    static_cast<std::uint64_t>(time.ns));
		return convert_and_arm<call>(time.ns, time.from);
	}

	template <int (*call)(ktw_timer *, std::uint64_t)>
	[[gnu::noinline]] int convert_and_arm(std::int64_t ns,
					      detail::source from) noexcept
	{
		return call(native_handle(), convert({ ns, from }));
	}

	/* Whether the C calls can take @first as it is. */
	bool is_plain(const instant &first) const noexcept
	{
		return clock_.is_direct(first.exact_.ns, first.source_) &&
		       !first.exact_.numerator;
	}

	static ktw_fraction period_of(std::uint32_t count,
				      std::uint32_t seconds)
	{
		const std::uint64_t span = seconds * KTW_SEC;

		if (!count || span < count)
			detail::fail(-EDOM, "ktw_arm_rate");
		return { span / count, static_cast<std::uint32_t>(span % count),
			 count };
	}

	[[gnu::noinline]] int arm_fraction(instant first,
					   ktw_fraction period) noexcept
	{
		ktw_timer *const handle = native_handle();
		const detail::exact_time time = first.exact_.plus(
			clock_.offset(first, detail::wheel_of(handle)));
		const ktw_fraction start =
			time.ns < 0 ?
				detail::skip_to_epoch(time, period) :
				ktw_fraction{ detail::at_least_zero(time.ns),
					      time.numerator,
					      time.denominator };

		return ktw_arm_fraction(handle, &start, &period);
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
	duration total = {};
	double random_factor = 1;
};

namespace detail
{

inline ktw_retry_policy to_c(const retry_policy &from) noexcept
{
	ktw_retry_policy policy = {};

	policy.first_ns = from.first.ns();
	policy.max_ns = from.max.ns();
	policy.factor = from.factor;
	policy.jitter = from.jitter;
	policy.max_attempts = from.max_attempts;
	policy.seed = from.seed;
	policy.total_ns = from.total.ns();
	policy.random_factor = from.random_factor;
	return policy;
}

} // namespace detail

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

		storage.policy = detail::to_c(policy);
		detail::check(ktw_retry_init(&storage.retry, on.native_handle(),
					     &storage.policy, callback,
					     created.get()),
			      "ktw_retry_init");
		adopt(on, &storage.retry, created.release());
	}

	void start()
	{
		detail::check(ktw_retry_start(native_handle()),
			      "ktw_retry_start");
	}

	/* @first replaces the policy's first wait for this start, unless it is zero. */
	void start(detail::delay first)
	{
		start_with(first, 0);
	}

	/* The retry gives up at @deadline, whatever the policy's total. */
	void start(detail::delay first, detail::deadline deadline)
	{
		const std::uint64_t ns = convert(deadline);

		/* The C call takes 0 for no deadline. */
		start_with(first, ns ? ns : 1);
	}

	void set_slack(detail::delay slack)
	{
		detail::check(ktw_retry_set_slack(native_handle(),
						  detail::at_least_zero(
							  slack.ns)),
			      "ktw_retry_set_slack");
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

private:
	void start_with(detail::delay first, std::uint64_t deadline)
	{
		detail::check(ktw_retry_start_with(native_handle(),
						   detail::at_least_zero(
							   first.ns),
						   deadline),
			      "ktw_retry_start_with");
	}
};

/* The socket stays the caller's to close. Datagrams that outlive their sender are stopped. */
class sender
{
public:
	sender() noexcept = default;

	sender(wheel &on, int socket, const ktw_sender_options &options = {})
		: clock_(on.clock_)
	{
		ktw_sender *opened;

		detail::check(ktw_sender_open(&opened, on.native_handle(),
					      socket, &options),
			      "ktw_sender_open");
		sender_.reset(opened);
	}

	/* For the other C calls. This object still owns the sender. */
	ktw_sender *native_handle() const noexcept
	{
		return sender_.get();
	}

private:
	template <class Handle, void (*destroy)(Handle *)>
	friend class detail::owner;

	struct close {
		void operator()(ktw_sender *opened) const noexcept
		{
			ktw_sender_close(opened);
		}
	};

	std::unique_ptr<ktw_sender, close> sender_;
	detail::wheel_clock clock_;
};

/* Its times are rounded up to whole nanoseconds. */
class datagram : public detail::owner<ktw_datagram, ktw_datagram_destroy>
{
public:
	datagram() noexcept = default;

	/* @callable takes a std::error_code. @flags may be KTW_EXACT. */
	template <class Function,
		  std::enable_if_t<!std::is_integral_v<Function>, int> = 0>
	datagram(sender &on, Function callable, unsigned int flags = 0)
	{
		static_assert(std::is_invocable_v<Function &, std::error_code>,
			      "a datagram calls f(std::error_code)");
		create(on, std::move(callable), flags, true);
	}

	/* Errors are then only counted. */
	explicit datagram(sender &on, unsigned int flags = 0)
	{
		create(
			on, [](std::error_code) {}, flags, false);
	}

	/* @to is a sockaddr_in, a sockaddr_in6 or a sockaddr_storage. */
	template <class Address,
		  std::enable_if_t<std::is_class_v<Address>, int> = 0>
	void set(const void *bytes, std::size_t size, const Address &to)
	{
		set(bytes, size, reinterpret_cast<const sockaddr *>(&to),
		    sizeof(to));
	}

	void set(const void *bytes, std::size_t size,
		 const sockaddr *to = nullptr, unsigned int to_size = 0)
	{
		detail::check(ktw_datagram_set(native_handle(), bytes, size, to,
					       to_size),
			      "ktw_datagram_set");
	}

	void send_at(detail::deadline time)
	{
		detail::check(ktw_send_at(native_handle(), convert(time)),
			      "ktw_send_at");
	}

	void send_in(detail::delay delay)
	{
		const std::uint64_t now =
			ktw_now(detail::wheel_of(native_handle()));
		const std::uint64_t ns = detail::at_least_zero(delay.ns);

		detail::check(ktw_send_at(native_handle(),
					  ns < KTW_NEVER - now ? now + ns :
								 KTW_NEVER),
			      "ktw_send_at");
	}

	void send_every(detail::deadline first, duration period)
	{
		detail::check(ktw_send_every(native_handle(), convert(first),
					     period.ns()),
			      "ktw_send_every");
	}

	void send_between(detail::deadline first, duration shortest,
			  duration longest)
	{
		detail::check(ktw_send_between(native_handle(), convert(first),
					       shortest.ns(), longest.ns()),
			      "ktw_send_between");
	}

	void send_until_acked(const retry_policy &policy)
	{
		const ktw_retry_policy converted = detail::to_c(policy);

		detail::check(ktw_send_until_acked(native_handle(), &converted),
			      "ktw_send_until_acked");
	}

	bool stop() noexcept
	{
		return ktw_datagram_stop(native_handle());
	}

	ktw_datagram_info info() const
	{
		ktw_datagram_info result;

		detail::check(ktw_datagram_get_info(native_handle(), &result),
			      "ktw_datagram_get_info");
		return result;
	}

private:
	template <class Function>
	void create(sender &on, Function callable, unsigned int flags,
		    bool report)
	{
		using state = detail::state<ktw_datagram, Function>;

		auto created = std::make_unique<state>(std::move(callable));
		ktw_datagram *const handle = &created->storage;
		ktw_datagram_callback *const callback = [](ktw_datagram *,
							   int error,
							   void *data) {
			const ktw_expiry none = {};

			static_cast<state *>(data)->call(
				&none,
				std::error_code(-error,
						std::generic_category()));
		};

		detail::check(ktw_datagram_init(handle, on.native_handle(),
						flags,
						report ? callback : nullptr,
						created.get()),
			      "ktw_datagram_init");
		adopt(on, handle, created.release());
	}
};

} // namespace ktwheel

#endif /* KTWHEEL_HPP */
