# SPDX-License-Identifier: GPL-2.0-only
# The table of targets. A figure that is missing is "" throughout.

function ratio(a, b)
{
	return a == "" || b == "" || b <= 0 ? "" : a / b
}

function target(measure, goal, found, figure, met)
{
	if (figure == "")
		print "| " measure " | " goal " | | not measured |"
	else
		print "| " measure " | " goal " | " found " | " \
			(met ? "met" : "**missed**") " |"
}

function at_most(measure, limit, unit, figure)
{
	target(measure, "at most " shown(limit) " " unit, shown(figure), figure,
	       figure <= limit)
}

function lower(measure, times, rival, ours, theirs,    figure)
{
	figure = ratio(theirs, ours)
	target(measure, times "× below " rival, shown(figure) "× (" shown(ours) \
	       " against " shown(theirs) ")", figure, figure >= times)
}

function near(measure, times, rival, ours, theirs,    figure)
{
	figure = ratio(ours, theirs)
	target(measure, "at most " times "× " rival, shown(figure) "× (" \
	       shown(ours) " against " shown(theirs) ")", figure,
	       figure <= times)
}

# The mean of postponing and bringing forward.
function rearm(subject, timers,    later, sooner)
{
	later = value(subject, "icount ops " timers " postpone")
	sooner = value(subject, "icount ops " timers " advance")
	return later == "" || sooner == "" ? "" : (later + sooner) / 2
}

function cost(subject, timers, operation)
{
	if (operation == "re-arm")
		return rearm(subject, timers)
	return value(subject, "icount " (operation == "expire" ? "expire" : "ops") \
		     " " timers " " operation)
}

function by_store(operation,    figure, calls)
{
	figure = cost("ktwheel-lib", 100000, operation)
	calls = value("ktwheel-lib", "icount ops 100000 " operation "-syscalls")
	target("Library, " operation, "at most 25 instructions, no system call",
	       shown(figure) ", " (calls ? "some calls" : "no call"), figure,
	       figure <= 25 && !calls)
}

function mix(subject, moves)
{
	return value(subject, "icount mix-" moves " 100000 packet")
}

function best_rival(moves,    i, best)
{
	for (i = 1; i <= subject_count; i++)
		if (subjects[i] !~ /^ktwheel/ && mix(subjects[i], moves) != "" &&
		    (!best || mix(subjects[i], moves) < mix(best, moves)))
			best = subjects[i]
	return best
}

# The fewest moves measured from which the library stays below a rival, or below
# all of them.
function break_even(rival,    moves, ours, theirs, found)
{
	for (moves = 1000; moves >= 1; moves--) {
		ours = mix("ktwheel-lib", moves)
		if (ours == "")
			continue
		theirs = mix(rival ? rival : best_rival(moves), moves)
		if (theirs == "")
			continue
		if (ours >= theirs)
			return found ? found : "none up to " moves
		found = moves
	}
	return found
}

function mix_targets(    ours, best, theirs)
{
	ours = mix("ktwheel-lib", 20)
	best = best_rival(20)
	theirs = mix(best, 20)
	target("Mix at 20 moves, library", "below every rival", shown(ours) \
	       " against " shown(theirs) " (" best ")", ratio(ours, theirs),
	       ours < theirs)
	lower("Mix at 20 moves, library", 3, "libuv", ours, mix("libuv", 20))
	print "| Mix, moves to break even | | every rival: " break_even() \
		"; `cascading-wheel`: " break_even("cascading-wheel") \
		"; libuv: " break_even("libuv") " | |"
}

function flat(operation,    timers, figure, low, high)
{
	for (timers = 1000; timers <= 10000000; timers *= 10) {
		figure = cost("ktwheel-batch", timers, operation)
		if (figure == "") {
			low = ""
			break
		}
		if (low == "" || figure < low)
			low = figure
		if (figure > high)
			high = figure
	}
	figure = ratio(high, low)
	target("Batches, 1,000 to 10,000,000 timers, " operation, "within 1.25×",
	       shown(figure) "× (" shown(low) " to " shown(high) ")", figure,
	       figure <= 1.25)
}

function cost_targets(    timerfd, name)
{
	timerfd = rearm("timerfd-epoll", 100000)
	lower("Re-arm, one ioctl", 1.5, "`timerfd_settime`",
	      rearm("ktwheel-ioctl", 100000), timerfd)
	lower("Re-arm in batches", 10, "`timerfd_settime`",
	      rearm("ktwheel-batch", 100000), timerfd)
	name = "icount expire 100000 expire"
	lower("Expire and deliver", 10, "timerfd, epoll alone",
	      value("ktwheel-batch", name), value("timerfd-epoll", name))
	lower("Expire and deliver", 10, "timerfd, epoll and `read`",
	      value("ktwheel-batch", name), value("timerfd-epoll-read", name))
	by_store("postpone")
	by_store("cancel")
	mix_targets()
	flat("arm")
	flat("re-arm")
	flat("cancel")
	flat("expire")
}

function memory_targets(label, subject)
{
	at_most("Kernel memory a timer, " label, 64, "bytes",
		value(subject, "icount memory 100000 kernel"))
	at_most("Kernel memory of an empty wheel, " label, 32768, "bytes",
		value(subject, "icount empty 1 kernel"))
}

function busy_targets(label, subject, name)
{
	near(label, 1.25, "`clock_nanosleep`", value(subject, name),
	     value("clock_nanosleep", name))
	lower(label, 100, "timerfd", value(subject, name),
	      value("timerfd-read", name))
}

function lateness_targets(label, subject,    name)
{
	at_most("Worst lateness in a cascade, " label, 50, "guest µs",
		value(subject, "icount cascade 1000000 worst"))
	name = "icount latency 1 p99"
	near("p99 lateness, " label, 1.1, "timerfd", value(subject, name),
	     value("timerfd-read", name))
	busy_targets("p99, RT, busy, " label, subject, "icount-rt busy 1 p99")
	busy_targets("p99, RT, busy, 100,000 timers, " label, subject,
		     "icount-rt busy 100000 p99")
}

function kernel_targets(    name, ours)
{
	name = "icount in-kernel 100000 re-arm"
	ours = value("ktwheel", name)
	lower("In the kernel, re-arm", 3, "hrtimer", ours, value("hrtimer", name))
	near("In the kernel, re-arm", 1, "`mod_timer`", ours,
	     value("timer_list", name))
	at_most("In the kernel, worst lateness", 100, "guest µs, the tick asked for",
		value("ktwheel", "icount in-kernel 100000 worst-late"))
}

function targets(    figure)
{
	print "| Measure | Target | Measured | Result |"
	print "| --- | --- | --- | --- |"
	cost_targets()
	at_most("Longest stretch with interrupts off", 15000, "instructions",
		irqoff == "" ? "" : irqoff + 0)
	kernel_targets()
	memory_targets("ioctls", "ktwheel-ioctl")
	memory_targets("library", "ktwheel-lib")
	lateness_targets("wait ioctl", "ktwheel-batch")
	lateness_targets("`ktw_wait`", "ktwheel-lib")
	figure = value("ktwheel-timerfd-spin", "native latency 1 median")
	target("Precision waiting, native median", "under 1 µs", shown(figure),
	       figure, figure < 1)
	lower("Precision waiting, native p99", 5, "timerfd",
	      value("ktwheel-timerfd-spin", "native latency 1 p99"),
	      value("timerfd-read", "native latency 1 p99"))
}
