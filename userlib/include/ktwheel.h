/* SPDX-License-Identifier: MIT */
/*
 * libktwheel: timers on a cascading wheel; see libktwheel(3).
 *
 * Errors are negative errno values and times are nanoseconds. A wheel and its
 * timers belong to one thread at a time, unless it was opened with KTW_THREAD.
 * Reserved fields must be zero.
 */
#ifndef KTWHEEL_H
#define KTWHEEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The release that this header belongs to. ktw_version() gives the library's. */
#define KTW_VERSION_MAJOR 1
#define KTW_VERSION_MINOR 2
#define KTW_VERSION_PATCH 0

/* A time that never comes. So does any deadline from INT64_MAX upwards. */
#define KTW_NEVER UINT64_MAX

#define KTW_USEC UINT64_C(1000)
#define KTW_MSEC UINT64_C(1000000)
#define KTW_SEC UINT64_C(1000000000)

/* Flags of a wheel. */
#define KTW_BOOTTIME (1U << 8)
#define KTW_THREAD (1U << 9)
#define KTW_DRIVER_THREAD (1U << 10)
#define KTW_TAI (1U << 11)
#define KTW_REALTIME (1U << 12)
#define KTW_NO_DRIVER_THREAD (1U << 13)

/* Flags of a timer. */
#define KTW_EXACT (1U << 0)

/* Flags of a sender. */
#define KTW_SEND_IN_PROCESS (1U << 16)
#define KTW_SEND_IN_KERNEL (1U << 17)

struct ktw;
struct ktw_sender;
struct sockaddr;

/**
 * enum ktw_backend - what wakes a program for its timers
 * @KTW_BACKEND_AUTO: the kernel, or timerfd if /dev/ktwheel is absent, too old or
 *	refuses. The module's limits fail no call: what it will not take stays in the
 *	process. It gets no timer, and no memory for any, until ktw_fd()
 *	or %KTW_THREAD needs a wake-up. The environment variable KTW_BACKEND, set to
 *	kernel or timerfd, makes the choice instead.
 * @KTW_BACKEND_KERNEL: the ktwheel module, which also holds the distant time-outs
 *	of a program that seldom dispatches. ktw_open() does not fall back, and the
 *	module's limits are errors.
 * @KTW_BACKEND_TIMERFD: one timerfd
 * @KTW_BACKEND_MANUAL: a clock for tests that starts at 0 and moves only by
 *	ktw_set_time() and ktw_wait(). All its timers are exact.
 */
enum ktw_backend {
	KTW_BACKEND_AUTO,
	KTW_BACKEND_KERNEL,
	KTW_BACKEND_TIMERFD,
	KTW_BACKEND_MANUAL,
};

/**
 * struct ktw_options - how to open a wheel; zero means the default
 * @backend: what wakes the program
 * @flags: one of %KTW_BOOTTIME, %KTW_TAI and %KTW_REALTIME chooses that clock
 *	instead of CLOCK_MONOTONIC. %KTW_THREAD runs the timers on a thread of
 *	their own and lets any thread use the wheel. %KTW_DRIVER_THREAD adds a
 *	thread that makes the descriptor readable, so that on PREEMPT_RT a poller
 *	wakes at that thread's priority; callbacks still run in ktw_dispatch().
 *	ktw_fd() starts that thread by itself where it is needed, unless
 *	%KTW_NO_DRIVER_THREAD declines it.
 * @tick_ns: how late a timer that is not exact may be, 1 microsecond to 1
 *	second. The wheel uses the largest power of two nanoseconds within it. The
 *	default is 100 microseconds, or on the kernel backend the module's setting.
 * @max_timers: how many timers may be initialised at once; by default 4194304,
 *	or the module's limit if that is higher or the backend is
 *	%KTW_BACKEND_KERNEL. Memory is allocated only as timers are initialised.
 * @workers: with %KTW_THREAD, how many threads run callbacks, at most 1024; by
 *	default the timer thread runs them itself
 * @spin_ns: precision waiting. ktw_wait() and the timer thread wake early, by a
 *	margin learnt from recent wake-ups and at most this long, then spin.
 * @budget: timers handled in one pass over the wheel, as for ktw_set_budget()
 * @stack_bytes: with %KTW_THREAD, how much stack a callback may use, from 16 KiB to
 *	1 GiB; by default 1 MiB
 * @reserved: zero
 */
struct ktw_options {
	enum ktw_backend backend;
	uint32_t flags;
	uint64_t tick_ns;
	uint32_t max_timers;
	uint32_t workers;
	uint64_t spin_ns;
	uint32_t budget;
	uint32_t stack_bytes;
	uint64_t reserved[7];
};

/**
 * struct ktw_expiry - why a callback runs
 * @deadline_ns: the deadline; if periodic, that of the latest period counted
 * @fired_ns: when the wheel found the timer due; never before @deadline_ns. A
 *	busy program may run the callback much later; ktw_now() tells when.
 * @count: the periods that have ended since the last callback; 1 for a one-shot
 *
 * Only the library creates these, and it may add fields at the end.
 */
struct ktw_expiry {
	uint64_t deadline_ns;
	uint64_t fired_ns;
	uint64_t count;
};

/**
 * struct ktw_timer - a timer, to embed in a structure of your own
 * @opaque: private to the library
 *
 * It stays at one address from ktw_timer_init() until it is destroyed or its wheel
 * is closed.
 */
struct ktw_timer {
	uint64_t opaque[16];
};

/**
 * typedef ktw_callback - what a timer does when it expires
 * @timer: the timer. A one-shot is no longer pending; a periodic one still is.
 * @expiry: valid until the callback returns
 * @data: as given to ktw_timer_init()
 *
 * A callback may arm, cancel, destroy and free any timer, its own included.
 *
 * It may be left by a C++ exception, by pthread_exit() or by cancellation. The
 * dispatch then ends, and the timers that were still due run in the next one. With
 * %KTW_THREAD a thread that ends is replaced, but an exception finds no handler
 * there and terminates the program.
 */
typedef void ktw_callback(struct ktw_timer *timer,
			  const struct ktw_expiry *expiry, void *data);

/**
 * ktw_open() - create a wheel
 * @wheel: where to store it
 * @options: its settings, or NULL for the defaults
 *
 * A wheel stays with the process that opened it. In a child of fork(), calls
 * on it fail with -ECHILD or do nothing, and ktw_close() frees the child's copy;
 * the parent's timers are not affected. But a manual wheel without %KTW_THREAD goes
 * on working in the child, as a copy, with a new descriptor of the same number. The
 * program's fork handlers may call the library. Descriptors are close-on-exec.
 *
 * The library's threads get the caller's priority and CPUs. With SCHED_RESET_ON_FORK
 * they get that flag too, and the priority if the process may set it. They block every
 * signal but those that a fault raises. A process that a callback starts from one
 * inherits those blocked signals, even across exec, so give it a signal mask with
 * posix_spawnattr_setsigmask() or after the fork. If a callback on such a thread
 * calls fork() and then returns in the child, the child's only thread ends.
 *
 * Return: 0, -EINVAL for a bad option or value of KTW_BACKEND, -E2BIG if max_timers
 * is above 2^28, -ENOMEM, -EMFILE, or -EAGAIN if a thread cannot be started. With
 * %KTW_BACKEND_KERNEL also -E2BIG if max_timers is above the module's limit, -EPERM
 * as for ktw_set_budget(), -EDQUOT if the user has too many wheels, -EPROTO if the
 * module is older than the library, or the error from opening /dev/ktwheel, such as
 * -ENOENT or -EACCES.
 */
int ktw_open(struct ktw **wheel, const struct ktw_options *options);

/**
 * ktw_close() - destroy a wheel
 * @wheel: the wheel, or NULL
 *
 * No callback starts afterwards. A wheel and its timers can be destroyed in any order.
 * The call does not touch the timers, so their memory may already have been freed. Those
 * that remain behave as destroyed ones: arming fails with -EINVAL, and cancelling does
 * nothing. Until the last of them has been destroyed the library keeps about 24 KiB,
 * which the next wheel reuses.
 *
 * A callback may close its own wheel. With %KTW_THREAD the call waits for the other
 * callbacks as ktw_cancel_sync() does, and other threads may go on using the timers.
 *
 * If the program has closed the wheel's descriptors, as closefrom() does, the call
 * leaves alone the files that now have their numbers.
 */
void ktw_close(struct ktw *wheel);

/**
 * ktw_close_with_timers() - another name for ktw_close()
 * @wheel: the wheel, or NULL
 */
void ktw_close_with_timers(struct ktw *wheel);

/**
 * ktw_wait_for_closed() - wait for the threads of wheels that callbacks have closed
 *
 * A callback goes on running after it has closed its %KTW_THREAD wheel. This waits until
 * every such thread has ended, so that its code can be unloaded. A shared object that
 * includes this header calls it by itself when dlclose() unloads the object. It does
 * nothing during exit(), or on one of those threads.
 */
void ktw_wait_for_closed(void);

/**
 * ktw_fd() - get a descriptor for an event loop
 * @wheel: the wheel
 *
 * The descriptor is readable when ktw_dispatch() has work to do. That work may be
 * internal, so the dispatch may run no callback. There is no need to read the descriptor,
 * and ktw_close() closes it.
 * With edge-triggered polling one dispatch for each event is enough, because a
 * dispatch that leaves work undone causes a new event.
 *
 * On PREEMPT_RT the kernel makes a timer's descriptor readable from a thread of low
 * priority. So if the first call on a wheel comes from a SCHED_FIFO or SCHED_RR
 * thread there, it starts a driver thread with the caller's priority and CPUs, as
 * %KTW_DRIVER_THREAD does at once. If no such thread can be started, the descriptor
 * works without it.
 *
 * Return: the descriptor, -EBUSY with %KTW_THREAD, or -EBADF if the program has closed it.
 */
int ktw_fd(struct ktw *wheel);

/**
 * ktw_now() - read a wheel's clock
 * @wheel: the wheel
 *
 * Return: the current time, or 0 if @wheel is NULL.
 */
uint64_t ktw_now(struct ktw *wheel);

/**
 * ktw_next() - find how long a program may sleep
 * @wheel: the wheel
 *
 * Return: the time by which to call ktw_dispatch(), or %KTW_NEVER if no timer is
 * pending. It may be earlier than the first deadline, or later by the tick and
 * slack of that timer. It lies in the future after a ktw_dispatch() that returned 0.
 */
uint64_t ktw_next(struct ktw *wheel);

/**
 * ktw_timeout_ms() - get a time-out for epoll_wait() or poll()
 * @wheel: the wheel
 *
 * Return: the milliseconds until ktw_next(), rounded up and at most INT_MAX; 0
 * if that has passed; -1 if it is %KTW_NEVER.
 */
int ktw_timeout_ms(struct ktw *wheel);

/**
 * ktw_timeout_ns() - get a time-out for ppoll(), epoll_pwait2() or io_uring
 * @wheel: the wheel
 *
 * A time-out cannot follow a step of the clock or a suspend. So with %KTW_BOOTTIME,
 * %KTW_TAI or %KTW_REALTIME it is at most a second, as is that of ktw_timeout_ms().
 *
 * Return: the nanoseconds until ktw_next(); 0 if that has passed; -1 if it is
 * %KTW_NEVER.
 */
int64_t ktw_timeout_ns(struct ktw *wheel);

/**
 * ktw_flush() - send queued operations to the kernel now
 * @wheel: the wheel
 *
 * This is never required, because the library and the kernel see to it that every
 * timer is filed in time. Other backends queue nothing, and it does nothing there.
 *
 * Return: 0 or a negative errno.
 */
int ktw_flush(struct ktw *wheel);

/**
 * ktw_dispatch() - run the callbacks that are due, without blocking
 * @wheel: the wheel
 * @max: the most callbacks to run, or 0 for all that were due on entry
 *
 * A timer runs at most once in a dispatch. One that a callback arms for now
 * waits for the next. Exact timers run in order of deadline, and those with equal
 * deadlines in order of arming. The timers that @max leaves over have the first
 * claim on the next dispatch, so none can starve.
 *
 * A busy loop does best to call this on every turn, whether or not the descriptor
 * is readable. With nothing due it costs little more than reading the clock. It runs
 * the timers whose deadlines have passed even if their wake-up is still to come,
 * which then is not needed.
 *
 * Return: the number of callbacks run, which is 0 only if none was due;
 * -EDEADLK from a callback, or -EBUSY with %KTW_THREAD.
 */
int ktw_dispatch(struct ktw *wheel, unsigned int max);

/**
 * ktw_wait() - sleep until callbacks are due, and run them
 * @wheel: the wheel
 * @until_ns: when to give up, or %KTW_NEVER
 *
 * A real-time thread wakes at its own priority, also on PREEMPT_RT. On the manual
 * backend the clock jumps instead of the thread sleeping.
 *
 * This is the library's only cancellation point, on every backend. A cancelled
 * wait loses no timer.
 *
 * The sleep ends with -EINTR whenever a signal handler runs on the thread, with or
 * without SA_RESTART. That includes the C library's own, by which setuid() and its
 * relatives in another thread reach this one. Being stopped, traced, frozen or
 * suspended does not end it, and no other call of the library fails with -EINTR.
 *
 * Return: the number of callbacks run, 0 at @until_ns, -EINTR after a signal
 * handler, -EBUSY with %KTW_THREAD, or -EDEADLK from a callback or if a manual
 * clock would run for ever.
 */
int ktw_wait(struct ktw *wheel, uint64_t until_ns);

/**
 * ktw_clear() - cancel every timer
 * @wheel: the wheel
 *
 * The timers stay initialised. Retransmission timers and datagrams stop too.
 */
void ktw_clear(struct ktw *wheel);

/**
 * ktw_trim() - give back the memory of destroyed timers
 * @wheel: the wheel
 *
 * A wheel keeps enough memory, in the process and in the kernel, for the largest
 * number of timers that it has had, until it is trimmed or closed. The call takes
 * time in proportion to that number. Timers stay as they are, and with %KTW_THREAD
 * they keep firing meanwhile. While a kernel without PREEMPT_RT frees the pages, it
 * may run no other thread on the caller's CPU for a millisecond.
 *
 * Return: 0 or a negative errno.
 */
int ktw_trim(struct ktw *wheel);

/**
 * ktw_set_time() - move a manual clock
 * @wheel: a wheel on %KTW_BACKEND_MANUAL
 * @now_ns: the new time, not before the current one
 *
 * Timers that become due run in the next dispatch, or with %KTW_THREAD at once.
 *
 * Return: 0, -EINVAL for an earlier time, or -EOPNOTSUPP on another backend.
 */
int ktw_set_time(struct ktw *wheel, uint64_t now_ns);

/**
 * ktw_set_budget() - change how many timers one pass over the wheel handles
 * @wheel: the wheel
 * @budget: 16 to 4096
 *
 * Return: 0, -EINVAL, or -EPERM with %KTW_BACKEND_KERNEL for more than the module's
 * default without CAP_SYS_NICE.
 */
int ktw_set_budget(struct ktw *wheel, unsigned int budget);

/**
 * ktw_set_thread_priority() - give a wheel's threads a real-time priority
 * @wheel: a wheel with a driver thread or %KTW_THREAD
 * @priority: 1 to 99 for SCHED_FIFO, or 0 for SCHED_OTHER
 *
 * It applies to the driver thread, the timer thread and the workers. Give a driver
 * at least the priority of the thread that polls.
 *
 * Return: 0, or with nothing changed -ERANGE for a priority out of range, -EPERM
 * for one that the process may not have, or -ESRCH if the wheel has neither.
 */
int ktw_set_thread_priority(struct ktw *wheel, int priority);

/**
 * ktw_set_thread_cpus() - choose the CPUs of a wheel's threads
 * @wheel: a wheel with a driver thread or %KTW_THREAD
 * @size: the size of @cpus in bytes
 * @cpus: a cpu_set_t, as for sched_setaffinity()
 *
 * A wheel with a driver thread takes its timer interrupts on that thread's CPU,
 * whichever CPU polls. The timers that the module holds cascade there too, unless
 * the driver falls behind. The others cascade in a dispatch.
 *
 * Return: 0, or with nothing changed -ENXIO if the set has no CPU that the process
 * can run on, or -ESRCH if the wheel has neither.
 */
int ktw_set_thread_cpus(struct ktw *wheel, size_t size, const void *cpus);

/**
 * struct ktw_info - what a wheel runs on
 * @backend: the backend in use; never %KTW_BACKEND_AUTO
 * @fallback_errno: if the wheel fell back to timerfd, the errno with which the module
 *	refused, such as ENOENT or EACCES, or EPROTO if it is older than the library;
 *	otherwise 0
 * @tick_ns: the tick in use, which may be finer than the one asked for
 * @max_timers: how many timers may be initialised
 * @timers: how many timers are initialised and on this wheel
 * @pending: how many of them are pending
 * @budget: how many timers one pass handles; see ktw_set_budget(). Until it is set,
 *	this is the module's default on the kernel backend, where a pass in the process
 *	handles more.
 * @margin_ns: how early precision waiting now wakes
 * @spun_ns: how long it has spun in all, which is its cost in CPU time
 * @reserved: zero
 */
struct ktw_info {
	enum ktw_backend backend;
	int32_t fallback_errno;
	uint64_t tick_ns;
	uint32_t max_timers;
	uint32_t timers;
	uint32_t pending;
	uint32_t budget;
	uint64_t margin_ns;
	uint64_t spun_ns;
	uint64_t reserved[6];
};

/**
 * ktw_get_info() - ask which backend a wheel got, and why
 * @wheel: the wheel
 * @info: where to store the answer
 *
 * Return: 0 or a negative errno.
 */
int ktw_get_info(struct ktw *wheel, struct ktw_info *info);

/**
 * ktw_backend_name() - name a backend
 * @backend: the backend
 *
 * Return: "auto", "kernel", "timerfd" or "manual"; NULL for any other value.
 */
const char *ktw_backend_name(enum ktw_backend backend);

#define KTW_LATENESS_BUCKETS 32

/**
 * struct ktw_stats - the work that a wheel has done
 * @live: pending timers, and cancelled ones that the wheel has not yet dropped. With
 *	%KTW_THREAD it leaves out due timers that are waiting for a thread.
 * @ready: timers that are due and whose callbacks have not started
 * @arms: times that an arm put a timer into a slot. An arm that only stored a new
 *	deadline does not count.
 * @cancels: cancelled timers that the wheel has dropped
 * @expiries: times that a timer fell due. Periods that share a callback count once.
 * @moves: times that a cascade or a postponement moved a timer
 * @passes: passes over the wheel
 * @passes_over_budget: passes that left work for another
 * @interrupts: times that one of the module's hrtimers ran
 * @kernel_bytes: memory that the module holds for the wheel
 * @syscalls: system calls that the library has made for it since ktw_open()
 * @reserved: zero
 * @lateness: callbacks by the time from their deadline to their start. Bucket n
 *	counts those whose lateness in nanoseconds has n significant bits, and the
 *	last bucket also counts all later ones. A dispatch reads the clock only once
 *	for up to 64 callbacks, and counts them as starting together.
 *
 * The counters mean the same on every backend. An event loop that has stalled shows
 * in @ready at once, and in @lateness when it continues.
 */
struct ktw_stats {
	uint64_t live;
	uint64_t ready;
	uint64_t arms;
	uint64_t cancels;
	uint64_t expiries;
	uint64_t moves;
	uint64_t passes;
	uint64_t passes_over_budget;
	uint64_t interrupts;
	uint64_t kernel_bytes;
	uint64_t syscalls;
	uint64_t reserved[5];
	uint64_t lateness[KTW_LATENESS_BUCKETS];
};

/**
 * ktw_get_stats() - read a wheel's counters
 * @wheel: the wheel
 * @stats: where to store them
 *
 * Return: 0 or a negative errno.
 */
int ktw_get_stats(struct ktw *wheel, struct ktw_stats *stats);

/**
 * ktw_timer_init() - prepare a timer
 * @timer: the timer
 * @wheel: the wheel it will run on
 * @flags: %KTW_EXACT fires it at its deadline instead of within a tick
 * @callback: what to call
 * @data: passed to @callback
 *
 * This and ktw_timer_attach() are the only calls on a timer that allocate. With
 * %KTW_THREAD other timers keep firing meanwhile.
 *
 * Return: 0, -EINVAL for an unknown flag or no callback, -ENOSPC at the
 * wheel's max_timers, -ENOMEM, or with %KTW_BACKEND_KERNEL -EDQUOT at the user's limit.
 */
int ktw_timer_init(struct ktw_timer *timer, struct ktw *wheel,
		   unsigned int flags, ktw_callback *callback, void *data);

/**
 * ktw_timer_destroy() - cancel a timer and release it
 * @timer: the timer. One that is zeroed, is already destroyed or failed to
 *	initialise is ignored.
 *
 * Its memory may be freed on return. With %KTW_THREAD the call waits as
 * ktw_cancel_sync() does.
 */
void ktw_timer_destroy(struct ktw_timer *timer);

/**
 * ktw_timer_wheel() - get a timer's wheel
 * @timer: the timer
 *
 * Return: the wheel, or NULL if the timer is detached or destroyed or the wheel is closed.
 */
struct ktw *ktw_timer_wheel(const struct ktw_timer *timer);

/**
 * ktw_timer_data() - get the pointer that a timer passes to its callback
 * @timer: the timer
 *
 * Return: the data given to ktw_timer_init(), or NULL if the timer is destroyed.
 */
void *ktw_timer_data(const struct ktw_timer *timer);

/**
 * ktw_timer_detach() - take a timer off its wheel, to attach it to another
 * @timer: the timer
 *
 * Call this on the thread that uses the timer's wheel. Then pass the timer to
 * another thread, by a queue of your own, and call ktw_timer_attach() there. The
 * timer keeps its callback, data, flags, slack, deadline and period. An expiry
 * whose callback has not started goes with it, so it is neither lost nor repeated.
 *
 * A detached timer does not fire and no longer refers to the old wheel, which may
 * be closed. It belongs to one thread at a time. ktw_pending(), ktw_deadline(),
 * ktw_cancel() and ktw_timer_destroy() work on it; arming it or setting its slack
 * fails with -EINVAL.
 *
 * A callback may detach its own timer. It then stops counting as that timer's
 * callback: nothing waits for it, and the next may start as soon as the timer is
 * attached. So it should hand the timer over last.
 *
 * With %KTW_THREAD any other caller waits, as in ktw_cancel_sync(), for a callback
 * that is running, and an arming made by that callback is kept.
 *
 * Return: 0, -EINVAL if the timer is destroyed or already detached, -EBUSY if another
 * thread is already waiting for its callback to end, -EDEADLK if that callback is waiting
 * for the caller, or -ECHILD after fork().
 */
int ktw_timer_detach(struct ktw_timer *timer);

/**
 * ktw_timer_attach() - put a detached timer on a wheel
 * @timer: a timer that ktw_timer_detach() has taken off its wheel
 * @wheel: its new wheel, which may also be the old one
 *
 * Call this on the thread that uses @wheel. If the timer's deadline has passed
 * meanwhile it is due now, and a periodic timer counts the periods that it missed.
 *
 * The two wheels may differ in backend, tick and threads, but must have the same
 * clock. All manual wheels count as having one clock, and no other wheel has it.
 *
 * Return: 0, -EINVAL if the timer is not detached, -EXDEV if the clocks differ,
 * or an error of ktw_timer_init(). After an error the timer is as it was, so it
 * can be attached elsewhere.
 */
int ktw_timer_attach(struct ktw_timer *timer, struct ktw *wheel);

/**
 * ktw_timer_set_slack() - let a timer be late, to share wake-ups
 * @timer: the timer
 * @slack_ns: how long after its deadline it may fire, from its next arming on
 *
 * Return: 0 or a negative errno.
 */
int ktw_timer_set_slack(struct ktw_timer *timer, uint64_t slack_ns);

/**
 * ktw_arm_at() - arm or move a one-shot timer
 * @timer: the timer
 * @deadline_ns: when it fires. A time that has passed is due now, though a timer
 *	that is not exact may wait for the wheel's next tick. With %KTW_NEVER the
 *	timer is pending and never fires.
 *
 * Any earlier arming is cancelled.
 *
 * The wheel files a timer in the slot for some time, and reads its deadline again
 * then. While a one-shot is still filed, any deadline from that time on is only stored
 * in memory, even if it is earlier than the last or follows ktw_cancel(). Any other
 * arm, such as the first after an expiry, has the timer filed anew. So does one for
 * the timer that is about to wake the program. A system call is made only if the next
 * wake-up moves. With %KTW_THREAD every arm also takes the wheel's mutex.
 *
 * Return: 0, -EINVAL if the timer is destroyed or detached, or -ECHILD after
 * fork().
 */
int ktw_arm_at(struct ktw_timer *timer, uint64_t deadline_ns);

/**
 * ktw_arm_by() - make sure that a timer fires no later than a deadline
 * @timer: the timer
 * @deadline_ns: the latest time for it
 *
 * If the timer is pending for @deadline_ns or earlier, nothing changes, and a
 * periodic timer stays periodic. Otherwise this is ktw_arm_at(). With %KTW_THREAD
 * the comparison and the arming are one step.
 *
 * Return: as for ktw_arm_at().
 */
int ktw_arm_by(struct ktw_timer *timer, uint64_t deadline_ns);

/**
 * ktw_arm_in() - arm or move a one-shot timer, counting from now
 * @timer: the timer
 * @delay_ns: how long until it fires; the sum saturates
 *
 * This reads the clock. To move many timers, call ktw_now() once and use
 * ktw_arm_at().
 *
 * Return: as for ktw_arm_at().
 */
int ktw_arm_in(struct ktw_timer *timer, uint64_t delay_ns);

/**
 * ktw_arm_every() - arm a periodic timer
 * @timer: the timer
 * @first_deadline_ns: when it first fires
 * @period_ns: the time between deadlines
 *
 * The timer keeps its phase. Missed periods give one callback with their count.
 *
 * Return: as for ktw_arm_at(), and -EINVAL for a period of 0.
 */
int ktw_arm_every(struct ktw_timer *timer, uint64_t first_deadline_ns,
		  uint64_t period_ns);

/**
 * ktw_arm_rate() - arm a periodic timer whose period need not be whole nanoseconds
 * @timer: the timer
 * @first_deadline_ns: when it first fires
 * @count: it fires this many times in every @seconds
 * @seconds: 1 for a rate in hertz. 29.97 Hz is a @count of 30000 in 1001.
 *
 * Each deadline is its exact time rounded up to a nanosecond, so the timer never
 * drifts. Otherwise it is as ktw_arm_every().
 *
 * Return: as for ktw_arm_at(), and -EDOM if @count or @seconds is 0 or the rate is
 * above one a nanosecond; the timer is then unchanged.
 */
int ktw_arm_rate(struct ktw_timer *timer, uint64_t first_deadline_ns,
		 uint32_t count, uint32_t seconds);

/**
 * struct ktw_fraction - a time that need not be whole nanoseconds
 * @ns: the whole nanoseconds
 * @numerator: the rest is this many parts of a nanosecond; less than @denominator, or 0
 * @denominator: how many such parts a nanosecond has
 */
struct ktw_fraction {
	uint64_t ns;
	uint32_t numerator;
	uint32_t denominator;
};

/**
 * ktw_arm_fraction() - arm a periodic timer with any period and phase
 * @timer: the timer
 * @first: when it first fires
 * @period: the time between deadlines, which may be less than a nanosecond
 *
 * Each deadline is its exact time rounded up to a nanosecond, as with ktw_arm_rate().
 *
 * Return: as for ktw_arm_at(), and -EINVAL for a bad fraction or a period of 0; the
 * timer is then unchanged.
 */
int ktw_arm_fraction(struct ktw_timer *timer, const struct ktw_fraction *first,
		     const struct ktw_fraction *period);

/**
 * ktw_cancel() - stop a timer
 * @timer: the timer
 *
 * No callback starts for it afterwards, even if it has already expired. With
 * %KTW_THREAD, one that has started may still be running.
 *
 * Return: true if it was pending.
 */
bool ktw_cancel(struct ktw_timer *timer);

/**
 * ktw_cancel_sync() - stop a timer and wait for its callback
 * @timer: the timer
 *
 * On return the timer is not pending, even if its callback armed it again, and
 * the callback is not running. The callback inherits the caller's real-time priority
 * while it is waited for. Without %KTW_THREAD this is ktw_cancel().
 *
 * The call does not wait for a callback that is the caller, or that is waiting for the
 * caller in a call of the library or on a priority-inheriting mutex. That may be by way
 * of other callbacks, on any wheels. Such a waiting callback goes on afterwards, but can
 * no longer arm its timer.
 *
 * Return: true if it was pending.
 */
bool ktw_cancel_sync(struct ktw_timer *timer);

/**
 * ktw_pending() - ask whether a timer is armed
 * @timer: the timer
 *
 * Return: true from arming until it is cancelled or, for a one-shot, until its
 * callback starts.
 */
bool ktw_pending(const struct ktw_timer *timer);

/**
 * ktw_deadline() - ask when a timer is to fire
 * @timer: the timer
 *
 * The deadline is the one that was asked for, not rounded to the tick or slack.
 * For a periodic timer it is the end of the first period that no callback has yet
 * been told of. It lies in the past while the timer waits for a dispatch.
 *
 * Return: the deadline, or %KTW_NEVER if the timer is not pending or its deadline
 * never comes.
 */
uint64_t ktw_deadline(const struct ktw_timer *timer);

/**
 * struct ktw_retry_policy - a schedule of retransmissions
 * @first_ns: the wait after the first transmission; not 0
 * @max_ns: the longest wait, jitter included; at least @first_ns, or 0 for no cap
 * @factor: each wait is this many times the last; finite and at least 1, or 0 for 2
 * @jitter: each wait is drawn evenly from 1 - @jitter to 1 + @jitter times its
 *	length, or from the part of that range below @max_ns; from 0 up to but not
 *	including 1
 * @max_attempts: transmissions, the first included, before giving up; 0 for
 *	no limit
 * @seed: 0, or a value that makes the jitter repeat from run to run
 * @total_ns: give up this long after the start, even in the middle of a wait, as SIP
 *	does after 64 times T1; 0 for no limit
 * @random_factor: jitter that is drawn once, as CoAP's ACK_RANDOM_FACTOR. The first
 *	wait is drawn evenly from 1 to this many times @first_ns, or from the part of
 *	that range below @max_ns, and the later ones grow from it. It is finite and at
 *	least 1, or 0 for 1.
 * @reserved: zero
 *
 * A policy is also bad if a wait for one of the first two transmissions could last
 * 292 years, which means for ever.
 */
struct ktw_retry_policy {
	uint64_t first_ns;
	uint64_t max_ns;
	double factor;
	double jitter;
	uint32_t max_attempts;
	uint32_t seed;
	uint64_t total_ns;
	double random_factor;
	uint64_t reserved[1];
};

/**
 * struct ktw_retry - a retransmission timer, to embed as &struct ktw_timer is
 * @opaque: private to the library
 */
struct ktw_retry {
	uint64_t opaque[24];
};

/**
 * enum ktw_retry_event - what a retransmission timer asks for
 * @KTW_RETRY_RESEND: transmit again; the next wait has begun
 * @KTW_RETRY_GIVE_UP: the timer has stopped. The attempts or the total time are used
 *	up, or the schedule cannot go on: the policy has been changed to a bad one, or
 *	the next of a limited number of waits would last for ever.
 */
enum ktw_retry_event {
	KTW_RETRY_RESEND,
	KTW_RETRY_GIVE_UP,
};

/**
 * typedef ktw_retry_callback - what a retransmission timer calls
 * @retry: the timer, which the callback may stop, start, destroy or free
 * @event: what to do
 * @expiry: the wait that ended
 * @data: as given to ktw_retry_init()
 */
typedef void ktw_retry_callback(struct ktw_retry *retry,
				enum ktw_retry_event event,
				const struct ktw_expiry *expiry, void *data);

/**
 * ktw_retry_init() - prepare a retransmission timer
 * @retry: the timer
 * @wheel: the wheel it will run on
 * @policy: its schedule. It is not copied, so that many timers can share it. It is
 *	read and checked at each start and at the end of each wait, so a change
 *	applies from the next wait, or from the next start if it is to the total.
 * @callback: what to call
 * @data: passed to @callback
 *
 * Return: as for ktw_timer_init(), and -EINVAL for a bad policy. If the timer is
 * already on @wheel, that error leaves it as it was.
 */
int ktw_retry_init(struct ktw_retry *retry, struct ktw *wheel,
		   const struct ktw_retry_policy *policy,
		   ktw_retry_callback *callback, void *data);

/**
 * ktw_retry_destroy() - release a retransmission timer
 * @retry: the timer, treated as by ktw_timer_destroy()
 */
void ktw_retry_destroy(struct ktw_retry *retry);

/**
 * ktw_retry_detach() - take a retransmission timer off its wheel
 * @retry: the timer, treated as by ktw_timer_detach()
 *
 * It keeps its count of attempts, its back-off and the end of the present wait.
 * While it is detached, ktw_retry_ack(), ktw_retry_attempts() and
 * ktw_retry_destroy() work on it, and ktw_retry_start() fails with -EINVAL.
 *
 * Return: as for ktw_timer_detach().
 */
int ktw_retry_detach(struct ktw_retry *retry);

/**
 * ktw_retry_attach() - put a detached retransmission timer on a wheel
 * @retry: the timer, treated as by ktw_timer_attach()
 * @wheel: its new wheel
 *
 * Return: as for ktw_timer_attach().
 */
int ktw_retry_attach(struct ktw_retry *retry, struct ktw *wheel);

/**
 * ktw_retry_start() - note a first transmission
 * @retry: the timer
 *
 * The schedule begins again with the first wait, whether it was running or not.
 *
 * Return: as for ktw_arm_at(), and -EINVAL if the policy is bad or the first wait
 * would never end; the timer is then unchanged.
 */
int ktw_retry_start(struct ktw_retry *retry);

/**
 * ktw_retry_start_with() - note a first transmission to a peer with its own round trip
 * @retry: the timer
 * @first_ns: the first wait, in place of the policy's; 0 for that. The policy's cap
 *	applies to it.
 * @deadline_ns: the time at which to give up, in place of the policy's total; 0 for
 *	that, or %KTW_NEVER
 *
 * Both hold for this start only. Otherwise this is ktw_retry_start().
 *
 * Return: as for ktw_retry_start().
 */
int ktw_retry_start_with(struct ktw_retry *retry, uint64_t first_ns,
			 uint64_t deadline_ns);

/**
 * ktw_retry_set_slack() - let a retransmission timer be late, to share wake-ups
 * @retry: the timer
 * @slack_ns: how long after its end a wait may be reported, from the next wait on
 *
 * Return: as for ktw_timer_set_slack().
 */
int ktw_retry_set_slack(struct ktw_retry *retry, uint64_t slack_ns);

/**
 * ktw_retry_ack() - note an acknowledgement
 * @retry: the timer, which stops and forgets its back-off
 *
 * Return: true if it had been started, and had neither given up nor been cleared.
 */
bool ktw_retry_ack(struct ktw_retry *retry);

/**
 * ktw_retry_attempts() - count transmissions
 * @retry: the timer
 *
 * Return: the transmissions since ktw_retry_start(), including the one that a
 * running callback is asked for; 0 after ktw_retry_ack().
 */
unsigned int ktw_retry_attempts(const struct ktw_retry *retry);

/**
 * struct ktw_sender_options - how to open a sender; zero means the default
 * @flags: %KTW_SEND_IN_PROCESS keeps the module from sending. %KTW_SEND_IN_KERNEL lets it send
 *	even for a real-time thread on PREEMPT_RT, where it waits behind real-time tasks.
 * @reserved0: zero
 * @stall_ns: how long the module goes on sending when the program does not dispatch; by default
 *	5 seconds, or %KTW_NEVER for as long as the process lives. It may go on for a tenth longer.
 * @reserved: zero
 */
struct ktw_sender_options {
	uint32_t flags;
	uint32_t reserved0;
	uint64_t stall_ns;
	uint64_t reserved[6];
};

/**
 * ktw_sender_open() - prepare to send datagrams from a socket
 * @sender: where to store the sender
 * @wheel: the wheel that gives the times and runs the callbacks
 * @socket: a UDP socket for IPv4 or IPv6. It need not be bound or connected.
 * @options: its settings, or NULL for the defaults
 *
 * If the wheel is on the kernel backend and the module ktwheel_send is loaded, the kernel sends
 * the datagrams without waking the program. Otherwise the library sends them, in a dispatch.
 * Either way each is what sendmsg() on the socket would send at that moment, and the program can
 * go on using and changing the socket. ktw_datagram_get_info() tells who is sending, and why.
 *
 * The sender has a descriptor of its own for the socket, which so stays open until
 * ktw_sender_close(). The wheel must be dispatched even if only the module sends: that reports
 * errors, and shows that the program has not hung. The work counts as callbacks in the results
 * of ktw_dispatch() and ktw_wait().
 *
 * Return: 0, -EBADF, -ENOTSOCK, -EAFNOSUPPORT if the socket is not for IP, -EPROTOTYPE if it is not
 * for datagrams, -EPROTONOSUPPORT if it is not for UDP, -EINVAL for a bad option, -EMFILE, or an
 * error of ktw_timer_init(). The module's absence or limits fail no call.
 */
int ktw_sender_open(struct ktw_sender **sender, struct ktw *wheel, int socket,
		    const struct ktw_sender_options *options);

/**
 * ktw_sender_close() - destroy a sender and its datagrams
 * @sender: the sender, or NULL
 *
 * Each datagram that remains is treated as by ktw_datagram_destroy(). The program's own
 * descriptor for the socket stays open.
 *
 * A sender must be closed even if its wheel has been, which has ended all sending. The call
 * then does not touch the datagrams, so their memory may already have been freed.
 */
void ktw_sender_close(struct ktw_sender *sender);

/**
 * struct ktw_datagram - bytes that are sent on a schedule, to embed as &struct ktw_timer is
 * @opaque: private to the library
 */
struct ktw_datagram {
	uint64_t opaque[20];
};

/**
 * typedef ktw_datagram_callback - what a datagram calls when something has gone wrong
 * @datagram: the datagram, which the callback may set, send, stop, destroy or free
 * @error: a negative errno: that of sendmsg(), such as -EACCES or -ENETUNREACH, or -ETIMEDOUT
 *	when the attempts of ktw_send_until_acked() are used up
 * @data: as given to ktw_datagram_init()
 *
 * It runs in a dispatch, for which the program is woken within 100 ms of the failure. After
 * -EPIPE and -ETIMEDOUT the datagram has stopped. After any other error one that repeats goes
 * on, and reports nothing more for 100 ms.
 *
 * An error that an ICMP message has left on the socket, such as -ECONNREFUSED, is reported by
 * the next datagram, which is still sent. In the middle of a batch, sendmmsg() may drop it. A datagram that finds the socket's buffer full is tried
 * again for up to 50 ms, or until its next period, before it fails with -EAGAIN.
 */
typedef void ktw_datagram_callback(struct ktw_datagram *datagram, int error,
				   void *data);

/**
 * ktw_datagram_init() - prepare a datagram
 * @datagram: the datagram
 * @sender: the sender it will use
 * @flags: %KTW_EXACT sends it at its deadline instead of within a tick
 * @callback: what to call after an error, or NULL
 * @data: passed to @callback
 *
 * It counts as one of the wheel's timers, and belongs to the same threads as those.
 *
 * Return: as for ktw_timer_init().
 */
int ktw_datagram_init(struct ktw_datagram *datagram, struct ktw_sender *sender,
		      unsigned int flags, ktw_datagram_callback *callback,
		      void *data);

/**
 * ktw_datagram_destroy() - stop a datagram and release it
 * @datagram: the datagram, treated as by ktw_timer_destroy()
 */
void ktw_datagram_destroy(struct ktw_datagram *datagram);

/**
 * ktw_datagram_set() - say what a datagram is, and where it goes
 * @datagram: the datagram
 * @bytes: its bytes, which are copied
 * @size: how many there are; it may be 0
 * @to: an IPv4 address, or on an IPv6 socket an address of either family; or NULL for the peer of
 *	a connected socket
 * @to_size: the size of @to, a socklen_t. This header leaves <sys/socket.h> for you to include.
 *
 * A datagram that is pending keeps its deadline and period. A receiver gets the old bytes or the
 * new ones, and never a mixture.
 *
 * Return: 0, or with nothing changed -EMSGSIZE for more than UDP can carry, -EAFNOSUPPORT for an
 * address of another family, -EINVAL for one that is too short or has no port, -EDESTADDRREQ for
 * none on a socket that is not connected, -EFAULT for no bytes, -ENOMEM, or an error of
 * ktw_arm_at().
 */
int ktw_datagram_set(struct ktw_datagram *datagram, const void *bytes,
		     size_t size, const struct sockaddr *to,
		     unsigned int to_size);

/**
 * ktw_send_at() - send a datagram once
 * @datagram: the datagram
 * @deadline_ns: when; it is never early, and a time that has passed is due now
 *
 * Any earlier schedule is cancelled. Moving the datagram to a later time makes no system call, so
 * every packet on a connection can postpone its keep-alive.
 *
 * Return: as for ktw_arm_at(), and -ENODATA if ktw_datagram_set() has not been called.
 */
int ktw_send_at(struct ktw_datagram *datagram, uint64_t deadline_ns);

/**
 * ktw_send_every() - send a datagram periodically
 * @datagram: the datagram
 * @first_deadline_ns: when it is first sent
 * @period_ns: the time between deadlines
 *
 * It keeps its phase. If periods are missed, it is sent once and the others are counted. Moving
 * it to a later time with the same period makes no system call.
 *
 * Return: as for ktw_send_at(), and -EINVAL for a period of 0.
 */
int ktw_send_every(struct ktw_datagram *datagram, uint64_t first_deadline_ns,
		   uint64_t period_ns);

/**
 * ktw_send_between() - send a datagram periodically, with jitter
 * @datagram: the datagram
 * @first_deadline_ns: when it is first sent
 * @shortest_ns: the least time from one sending to the next
 * @longest_ns: the most time between deadlines
 *
 * Each wait is drawn evenly from that range. BFD asks for 75 to 100 percent of its interval, or
 * for 75 to 90 with a detection multiplier of 1. Otherwise this is ktw_send_every().
 *
 * Return: as for ktw_send_at(), and -EINVAL if @shortest_ns is 0 or more than @longest_ns.
 */
int ktw_send_between(struct ktw_datagram *datagram, uint64_t first_deadline_ns,
		     uint64_t shortest_ns, uint64_t longest_ns);

/**
 * ktw_send_until_acked() - send a datagram now, and again until it is stopped
 * @datagram: the datagram
 * @policy: the waits between attempts, and when to give up. It is copied.
 *
 * Call ktw_datagram_stop() when the answer arrives. An attempt that fails counts too, and its
 * error goes to the callback. The library always sends these itself: during a stall the module
 * would repeat what has already been answered.
 *
 * Return: as for ktw_send_at(), -ENOMEM, or -EINVAL for a bad policy; the datagram is then
 * unchanged.
 */
int ktw_send_until_acked(struct ktw_datagram *datagram,
			 const struct ktw_retry_policy *policy);

/**
 * ktw_datagram_stop() - stop sending a datagram
 * @datagram: the datagram
 *
 * On return nothing more is sent, and errors that have not been reported are dropped. With
 * %KTW_THREAD, a callback that has been given its error may still be running. A packet may still be
 * waiting in a queue of the network, as after sendmsg().
 *
 * Return: true if it was still to be sent, or was waiting for its acknowledgement.
 */
bool ktw_datagram_stop(struct ktw_datagram *datagram);

/**
 * enum ktw_send_reason - who sends a datagram, and why
 * @KTW_SEND_BY_MODULE: the module does. With every other value, the library does.
 * @KTW_SEND_TOO_LARGE: it would have to be fragmented, or has more than 9000 bytes
 * @KTW_SEND_SOCKET_OPTION: the socket is corked or has lost its port, or it asks for IP options,
 *	segmentation or time stamps
 * @KTW_SEND_ROUTE: the route is through IPsec, or the address has a flow label or is "::"
 * @KTW_SEND_CGROUP: a program of the socket's cgroup may rewrite the address
 * @KTW_SEND_REFUSED: a trial of sendmsg() has failed, as it does with no route or no permission
 * @KTW_SEND_CPU_SHARE: the user's datagrams have taken more than half of a CPU
 * @KTW_SEND_LIMIT: the user or the cgroup has reached a cap on memory or sockets
 * @KTW_SEND_NO_MODULE: /dev/ktwheel_send is absent or denied, or its descriptor has been closed
 * @KTW_SEND_BACKEND: the wheel is not on the kernel backend
 * @KTW_SEND_CHOSEN: the sender has %KTW_SEND_IN_PROCESS
 * @KTW_SEND_REAL_TIME: a real-time thread has opened the sender on PREEMPT_RT
 * @KTW_SEND_RETRANSMISSION: it is sent until acknowledged
 *
 * A datagram that the module has declined is offered again about once a second, as it is sent.
 * A sender that could not use the module when it was opened does not try again.
 */
enum ktw_send_reason {
	KTW_SEND_BY_MODULE,
	KTW_SEND_TOO_LARGE,
	KTW_SEND_SOCKET_OPTION,
	KTW_SEND_ROUTE,
	KTW_SEND_CGROUP,
	KTW_SEND_REFUSED,
	KTW_SEND_CPU_SHARE,
	KTW_SEND_LIMIT,
	KTW_SEND_NO_MODULE,
	KTW_SEND_BACKEND,
	KTW_SEND_CHOSEN,
	KTW_SEND_REAL_TIME,
	KTW_SEND_RETRANSMISSION,
};

/**
 * struct ktw_datagram_info - how a datagram is doing
 * @reason: who sends it, and why. The module is first asked when the datagram is to be sent.
 * @refusal_errno: the errno behind @reason, such as ENOENT, EACCES or EDQUOT, or 0
 * @deadline_ns: when it is next sent, or %KTW_NEVER
 * @sent: how many times it has been sent
 * @missed: how many of its periods have been left out, because the sending was late or paused
 * @failed: how many times sending it has failed, whether or not the callback was told
 * @reserved: zero
 */
struct ktw_datagram_info {
	enum ktw_send_reason reason;
	int32_t refusal_errno;
	uint64_t deadline_ns;
	uint64_t sent;
	uint64_t missed;
	uint64_t failed;
	uint64_t reserved[5];
};

/**
 * ktw_datagram_get_info() - ask who sends a datagram, and read its counters
 * @datagram: the datagram
 * @info: where to store the answer
 *
 * Return: 0 or a negative errno.
 */
int ktw_datagram_get_info(const struct ktw_datagram *datagram,
			  struct ktw_datagram_info *info);

/**
 * ktw_send_reason_text() - put a reason into words, for a log
 * @reason: the reason
 *
 * Return: a clause in English, or NULL for an unknown value.
 */
const char *ktw_send_reason_text(enum ktw_send_reason reason);

/**
 * ktw_version() - get the library's version
 *
 * It may be later than the header that the program was compiled with, whose release
 * is in %KTW_VERSION_MAJOR, %KTW_VERSION_MINOR and %KTW_VERSION_PATCH.
 *
 * Return: a string such as "1.2.0".
 */
const char *ktw_version(void);

/* The reference is weak, so that including the header does not need the library. */
#if defined(__PIC__) && !defined(__PIE__) && !defined(KTW_INSIDE_LIBRARY)
static void ktwheel_wait_if_linked(void)
	__attribute__((weakref("ktw_wait_for_closed")));

static __attribute__((destructor)) void ktwheel_before_unloading(void)
{
	if (ktwheel_wait_if_linked)
		ktwheel_wait_if_linked();
}

/* The object's own destructors may have had a callback close its wheel. */
static __attribute__((destructor(101))) void ktwheel_after_destructors(void)
{
	ktwheel_before_unloading();
}
#endif

#ifdef __cplusplus
}
#endif

#endif /* KTWHEEL_H */
