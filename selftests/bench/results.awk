# SPDX-License-Identifier: GPL-2.0-only
# Loads results.tsv, which must be the first file, for the scripts that show it.
#
# A measurement is named "CLOCK WORKLOAD TIMERS METRIC". CLOCK has "-rt" added
# for a real-time kernel. The metric "best" keeps the lowest of its rows.

BEGIN {
	FS = "\t"
	subject_count = split("ktwheel-lib ktwheel-batch ktwheel-ioctl " \
		"ktwheel-timerfd ktwheel-lib-spin ktwheel-timerfd-spin " \
		"ktwheel-lib-retry ktwheel-timerfd-retry " \
		"ktwheel-lib-epoll ktwheel-lib-driver ktwheel-lib-pwait2 " \
		"ktwheel-timerfd-epoll ktwheel-timerfd-driver ktwheel-timerfd-pwait2 " \
		"heap-nanosleep heap-pwait2 " \
		"clock_nanosleep timerfd-read timerfd-epoll timerfd-epoll-read " \
		"posix io_uring libuv libev libevent sorted-list min-heap " \
		"rbtree single-wheel cascading-wheel " \
		"ktwheel-lib-fd ktwheel-lib-turn ktwheel-lib-timeout " \
		"ktwheel-timerfd-fd ktwheel-timerfd-turn ktwheel-timerfd-timeout " \
		"heap-fd heap-fd-readable heap-fd-moved heap-fd-slack " \
		"heap-timeout heap-timeout-slack " \
		"wheel-fd wheel-fd-moved wheel-timeout libev-loop libuv-loop " \
		"ktwheel timer_list hrtimer nothing batch drain " \
		"cascade-and-expire read cancel-all batch-exact drain-exact " \
		"cascade-and-expire-exact read-exact cancel-all-exact", subjects, " ")
	load_count = split("paced unpaced dense", loads, " ")
	replays["paced"] = "icount replay-paced 0"
	replays["unpaced"] = "icount replay-unpaced 0"
	replays["dense"] = "icount dense-unpaced 100000"
}

FNR == NR {
	run = $1 ($2 ~ /-rt$/ ? "-rt" : "") " " $3 " " $5
	if ($1 == "native")
		run = $1 " " $3 " " $5
	if ($6 == "stopped")
		stopped[$4, run] = $7
	else if ($6 != "best" || !(($4, run " best") in values) ||
		 $7 + 0 < values[$4, run " best"] + 0)
		values[$4, run " " $6] = $7
	if ($3 == "irqoff" && $6 == "longest" && $7 + 0 > irqoff + 0)
		irqoff = $7
	next
}

# The figure, or "" if there is none.
function value(subject, name)
{
	return (subject, name) in values ? values[subject, name] + 0 : ""
}

# Why there is no figure, or "" if none was asked for.
function excuse(subject, name)
{
	sub(/ [^ ]*$/, "", name)
	return (subject, name) in stopped ? stopped[subject, name] : ""
}

function grouped(number,    text)
{
	text = sprintf("%.0f", number)
	while (match(text, /[0-9][0-9][0-9][0-9](,|$)/))
		text = substr(text, 1, RSTART) "," substr(text, RSTART + 1)
	return text == "-0" ? 0 : text
}

function shown(number)
{
	if (number == "")
		return "?"
	if (number >= 100 || number == int(number))
		return grouped(number)
	return sprintf(number < 10 ? "%.2f" : "%.1f", number)
}
