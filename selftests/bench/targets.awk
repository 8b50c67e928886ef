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

function by_store(label, subject, operation,    figure, calls)
{
	figure = cost(subject, 100000, operation)
	calls = value(subject, "icount ops 100000 " operation "-syscalls")
	target(label ", " operation, "at most 25 instructions, no system call",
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

function replayed(subject, load, metric)
{
	return value(subject, replays[loads[load]] " " metric)
}

# A target that each load's figure, in @figures, is at most its limit. One limit
# stands for all three.
function on_each_load(measure, goal, figures, limits, suffix,    limit, count,
		      load, found, missing, met)
{
	count = split(limits, limit, " ")
	met = 1
	for (load = 1; load <= load_count; load++) {
		found = found (load > 1 ? ", " : "") shown(figures[load]) suffix
		missing = missing || figures[load] == ""
		met = met && figures[load] <= limit[count > 1 ? load : 1] + 0
	}
	target(measure, goal, found, missing ? "" : 1, met)
}

function replay_at_most(measure, goal, subject, metric, limits,    load, figures)
{
	for (load = 1; load <= load_count; load++)
		figures[load] = replayed(subject, load, metric)
	on_each_load(measure, goal, figures, limits)
}

function replay_near(measure, times, subject, rival,    load, figures)
{
	for (load = 1; load <= load_count; load++)
		figures[load] = ratio(replayed(subject, load, "operation"),
				      replayed(rival, load, "operation"))
	on_each_load(measure, "at most " times "× `" rival "`", figures, times, "×")
}

# A row with no target, against the heap that has the same loop as @subject.
function like_for_like(subject,    load, found)
{
	for (load = 1; load <= load_count; load++)
		found = found (load > 1 ? ", " : "") \
			shown(ratio(replayed(subject, load, "operation"),
				    replayed("heap-fd-readable", load, "operation"))) "×"
	print "| QUIC, `" subject "`, over `heap-fd-readable` | | " \
		(found ~ /\?/ ? "| not measured |" : found " | |")
}

# The cheapest rival whose p99 lateness is within 100 µs: a tick and a wake-up.
function best_replay_rival(load,    i, best, figure)
{
	best = ""
	for (i = 1; i <= subject_count; i++) {
		figure = replayed(subjects[i], load, "operation")
		if (subjects[i] !~ /^ktwheel/ && figure != "" &&
		    replayed(subjects[i], load, "p99") <= 100 &&
		    (best == "" || figure < best))
			best = figure
	}
	return best
}

function module_replay_targets(label, subject,    load, figures)
{
	replay_near(label, 0.95, subject, "heap-fd")
	replay_near(label ", further goal", 0.7, subject, "heap-fd")
	for (load = 1; load <= load_count; load++)
		figures[load] = ratio(replayed(subject, load, "operation"),
				      best_replay_rival(load))
	on_each_load(label ", further goal", "below every rival that keeps to the tick",
		     figures, 0.9999, "×")
	replay_at_most(label ", system calls", "at most 30 per 1,000 operations",
		       subject, "syscalls", 30)
}

# @limits are what version 1.0 gives with seed 1, rounded up to whole µs.
function lateness_kept(label, subject, limits,    listed)
{
	listed = limits
	gsub(/ /, ", ", listed)
	replay_at_most(label ", p99 lateness", "at most version 1.0's " listed,
		       subject, "p99", limits)
}

function replay_targets()
{
	module_replay_targets("QUIC, `ktwheel-lib-fd`", "ktwheel-lib-fd")
	like_for_like("ktwheel-lib-fd")
	module_replay_targets("QUIC, `ktwheel-lib-turn`", "ktwheel-lib-turn")
	replay_near("QUIC, `ktwheel-timerfd-fd`", 1, "ktwheel-timerfd-fd", "heap-fd")
	like_for_like("ktwheel-timerfd-fd")
	replay_near("QUIC, `ktwheel-timerfd-turn`", 1, "ktwheel-timerfd-turn", "heap-fd")
	replay_near("QUIC, `ktwheel-timerfd-timeout`", 1.1, "ktwheel-timerfd-timeout",
		    "heap-timeout")
	lateness_kept("QUIC, `ktwheel-lib-fd`", "ktwheel-lib-fd", "76 76 80")
	lateness_kept("QUIC, `ktwheel-timerfd-fd`", "ktwheel-timerfd-fd", "72 72 74")
}

function always_a_store(label, subject,    few, many)
{
	few = value(subject "-retry", "icount restart-20 10000 reached-wheel")
	many = value(subject "-retry", "icount restart-200 1000 reached-wheel")
	target(label ", restart a retry with jitter 0.1", "always a store",
	       shown(few) "% and " shown(many) "% reach the wheel",
	       few == "" ? "" : many, !few && !many)
}

# The targets that each backend has, with its own limits to arm and to expire.
function backend_targets(label, subject, arm, expire)
{
	at_most(label ", arm", arm, "instructions", cost(subject, 100000, "arm"))
	at_most(label ", bring forward", arm, "instructions",
		cost(subject, 100000, "advance"))
	at_most(label ", swing between near and far", 35, "instructions",
		value(subject, "icount swing 100000 swing"))
	at_most(label ", expire and run the callback", expire, "instructions",
		cost(subject, 100000, "expire"))
	by_store(label, subject, "postpone")
	by_store(label, subject, "cancel")
	always_a_store(label, subject)
	at_most(label ", bytes of a timer touched", 64, "bytes",
		value(subject, "icount touched 1 touched"))
}

function library_targets(    timers, name, figure)
{
	backend_targets("Module", "ktwheel-lib", 130, 150)
	backend_targets("Fallback", "ktwheel-timerfd", 70, 100)
	for (timers = 1000; timers <= 1000000; timers *= 1000) {
		name = "native advance " timers " best"
		near("Fallback, bring forward, native ns, " grouped(timers) " timers",
		     1.5, "`cascading-wheel`", value("ktwheel-timerfd", name),
		     value("cascading-wheel", name))
	}
	figure = value("ktwheel-lib", "icount idle 1000 interrupts")
	target("Module, interrupts of an idle wheel", "none", shown(figure), figure,
	       !figure)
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

function against(measure, times, subject, rival, name)
{
	near(measure, times, "`" rival "`", value(subject, name), value(rival, name))
}

# A row with no target, for a ratio that is only published.
function published(measure, subject, rival, name,    ours, theirs)
{
	ours = value(subject, name)
	theirs = value(rival, name)
	print "| " measure ", over `" rival "` | | " (ratio(ours, theirs) == "" ? \
		"| not measured |" : shown(ours / theirs) "× (" shown(ours) \
		" against " shown(theirs) ") | |")
}

function punctual_loop_targets(    name)
{
	name = "icount-rt busy 1 p99"
	against("p99, RT, busy, the fallback's `ktw_wait`", 1.5, "ktwheel-timerfd",
		"clock_nanosleep", name)
	against("p99, RT, busy, epoll with a driver, module", 3, "ktwheel-lib-driver",
		"clock_nanosleep", name)
	published("p99, RT, busy, epoll with a driver, fallback",
		  "ktwheel-timerfd-driver", "clock_nanosleep", name)
	name = "icount-rt control-busy 0 p99"
	against("Controller with time-outs, p99, module", 1.25, "ktwheel-lib-pwait2",
		"heap-pwait2", name)
	against("Controller with time-outs, p99, fallback", 1.25,
		"ktwheel-timerfd-pwait2", "heap-pwait2", name)
}

function pacing_targets(backend, subject,    rate, label, name)
{
	for (rate = 50000; rate <= 200000; rate *= 4) {
		label = "Pacing at " grouped(rate) " a second, " backend
		name = "icount-rt pacing-" rate " 1000"
		against(label ", CPU a deadline", 1.1, subject, "heap-nanosleep",
			name " deadline")
		against(label ", p99", 1.1, subject, "heap-nanosleep", name " p99")
	}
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
	replay_targets()
	library_targets()
	cost_targets()
	at_most("Longest stretch with interrupts off", 15000, "instructions",
		irqoff == "" ? "" : irqoff + 0)
	kernel_targets()
	memory_targets("ioctls", "ktwheel-ioctl")
	memory_targets("library", "ktwheel-lib")
	lateness_targets("wait ioctl", "ktwheel-batch")
	lateness_targets("`ktw_wait`", "ktwheel-lib")
	punctual_loop_targets()
	pacing_targets("module", "ktwheel-lib")
	pacing_targets("fallback", "ktwheel-timerfd")
	figure = value("ktwheel-timerfd-spin", "native latency 1 median")
	target("Precision waiting, native median", "under 1 µs", shown(figure),
	       figure, figure < 1)
	lower("Precision waiting, native p99", 5, "timerfd",
	      value("ktwheel-timerfd-spin", "native latency 1 p99"),
	      value("timerfd-read", "native latency 1 p99"))
}
