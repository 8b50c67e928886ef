# SPDX-License-Identifier: GPL-2.0-only
# Copies the second file, a Markdown page, filling in the tables. Each stands
# between "<!-- table NAME -->" and "<!-- end -->". With only_tables set, prints
# just those that have figures, under their titles, and then the targets unless
# no_targets is set.

function column(heading, name)
{
	headings[++columns] = heading
	names[columns] = name
}

function size_columns(prefix, metric, largest,    timers)
{
	for (timers = 1000; timers <= largest; timers *= 10)
		column(grouped(timers), prefix " " timers " " metric)
}

function cost_columns(clock)
{
	column("Arm", clock " ops 100000 arm")
	column("Postpone", clock " ops 100000 postpone")
	column("Bring forward", clock " ops 100000 advance")
	if (clock == "icount")
		column("Swing", clock " swing 100000 swing")
	column("Cancel", clock " ops 100000 cancel")
	column("Expire", clock " expire 100000 expire")
}

function lateness_columns(prefix)
{
	column("Median", prefix " median")
	column("p99", prefix " p99")
	column("Worst", prefix " worst")
}

# Sets up the columns of a table and returns its title.
function define(table,    moves, i)
{
	columns = 0
	if (table == "replay") {
		column("Paced", replays["paced"] " operation")
		column("Unpaced", replays["unpaced"] " operation")
		column("Dense", replays["dense"] " operation")
		return "Instructions an operation on recorded QUIC traffic"
	} else if (table ~ /^replay-/) {
		sub(/^replay-/, "", table)
		column("Instructions", replays[table] " operation")
		column("System calls", replays[table] " syscalls")
		column("Wake-ups", replays[table] " wake-ups")
		column("Expiries", replays[table] " expiries")
		lateness_columns(replays[table])
		return "The " table " load: instructions an operation, events per " \
			"1,000 operations, and lateness in µs of guest time"
	} else if (table == "costs") {
		cost_columns("icount")
		return "Instructions an operation, among 100,000 timers"
	} else if (table ~ /^sizes-/) {
		sub(/^sizes-/, "", table)
		size_columns("icount " (table == "expire" ? table : "ops"), table, 1e7)
		return "Instructions to " (table == "advance" ? "bring forward" : table) \
			", by number of timers"
	} else if (table == "mix") {
		for (i = 1; i <= split("1 2 5 10 20 50 200", moves, " "); i++)
			column(moves[i], "icount mix-" moves[i] " 100000 packet")
		return "Instructions a packet, by moves per arming, 100,000 timers"
	} else if (table == "mix-sizes") {
		size_columns("icount mix-20", "packet", 1e6)
		return "Instructions a packet at 20 moves, by number of timers"
	} else if (table == "mix-variants") {
		column("Retries with jitter", "icount jittered-20 100000 packet")
		column("Varied time-outs", "icount varied-20 100000 packet")
		return "Instructions a packet with random time-outs, at 20 moves"
	} else if (table == "restart") {
		column("20 moves", "icount restart-20 10000 packet")
		column("Reach the wheel, %", "icount restart-20 10000 reached-wheel")
		column("200 moves", "icount restart-200 1000 packet")
		column("Reach the wheel, %", "icount restart-200 1000 reached-wheel")
		return "Instructions to restart a retry with jitter"
	} else if (table == "latency") {
		column("Alone", "icount latency 1 p99")
		column("100,000 timers", "icount latency 100000 p99")
		column("RT", "icount-rt latency 1 p99")
		column("RT, busy", "icount-rt busy 1 p99")
		column("RT, busy, 100,000 timers", "icount-rt busy 100000 p99")
		return "p99 lateness, µs of guest time"
	} else if (table == "cascade") {
		lateness_columns("icount cascade 1000000")
		return "Lateness while a million timers cascade, µs of guest time"
	} else if (table == "control") {
		lateness_columns("icount-rt control-busy 0")
		column("Periods missed, %", "icount-rt control-busy 0 missed")
		column("A request's median wait", "icount-rt control-busy 0 request")
		return "Lateness of a controller beside the busy task, µs of guest time"
	} else if (table ~ /^pacing-/) {
		column("Instructions", "icount-rt " table " 1000 deadline")
		column("Wake-ups", "icount-rt " table " 1000 wake-ups")
		lateness_columns("icount-rt " table " 1000")
		sub(/^pacing-/, "", table)
		return "Pacing at " grouped(table) " deadlines a second: instructions a " \
			"deadline, wake-ups per 1,000, and lateness in µs of guest time"
	} else if (table == "irqoff") {
		column("1,000 timers", "icount irqoff 1000 longest")
		column("1,000,000 timers", "icount irqoff 1000000 longest")
		return "Longest delay to an interrupt, in instructions"
	} else if (table == "kernel") {
		column("Arm", "icount in-kernel 100000 arm")
		column("Re-arm", "icount in-kernel 100000 re-arm")
		column("Cancel", "icount in-kernel 100000 cancel")
		column("Expire", "icount in-kernel 100000 expire")
		return "Instructions an operation in the kernel, among 100,000 timers"
	} else if (table == "kernel-rearm") {
		size_columns("icount in-kernel", "re-arm", 1e6)
		return "Instructions to re-arm in the kernel, by number of timers"
	} else if (table == "kernel-late") {
		size_columns("icount in-kernel", "worst-late", 1e6)
		return "Worst lateness in the kernel, µs of guest time"
	} else if (table == "memory") {
		column("Kernel", "icount memory 100000 kernel")
		column("Process", "icount memory 100000 user")
		column("Kernel, empty wheel", "icount empty 1 kernel")
		return "Bytes a timer, at 100,000 timers"
	} else if (table == "idle") {
		column("None due", "icount idle 1000 none-due")
		column("100 due", "icount idle 1000 100-due")
		return "Wake-ups in ten seconds"
	} else if (table == "threads") {
		column("Guest", "guest threads 1000 speed-up")
		column("Native", "native threads 1000 speed-up")
		return "Moves by two threads, as a multiple of one thread's"
	} else if (table == "native-costs") {
		cost_columns("native")
		column("Mix at 20 moves", "native mix-20 100000 packet")
		return "Native nanoseconds of CPU, among 100,000 timers"
	} else if (table == "native-sizes") {
		size_columns("native ops", "postpone", 1e6)
		return "Native nanoseconds of CPU to postpone, by number of timers"
	} else if (table == "native-advance") {
		column("1,000", "native advance 1000 best")
		column("1,000,000", "native advance 1000000 best")
		return "Native nanoseconds of CPU to bring forward, at best, by number of timers"
	} else if (table == "native-latency") {
		lateness_columns("native latency 1")
		column("CPU, %", "native latency 1 cpu")
		return "Native lateness, µs"
	} else if (table == "native-loaded") {
		column("Worst in a cascade", "native cascade 1000000 worst")
		column("p99, busy", "native busy 1 p99")
		column("p99, busy, 100,000 timers", "native busy 100000 p99")
		return "Native lateness under load, µs"
	}
	print "tables.awk: no table is called " table >"/dev/stderr"
	exit 2
}

# The row of a subject, or "" if it did not run.
function row(subject,    i, cell, text, any)
{
	text = "| `" subject "` |"
	for (i = 1; i <= columns; i++) {
		cell = value(subject, names[i])
		cell = cell == "" ? excuse(subject, names[i]) : shown(cell)
		any = any || (cell != "" && cell != "unavailable")
		text = text " " cell (cell == "" ? "|" : " |")
	}
	return any ? text "\n" : ""
}

function print_table(table,    title, rows, head, rule, i)
{
	title = define(table)
	for (i = 1; i <= subject_count; i++)
		rows = rows row(subjects[i])
	if (rows == "")
		return
	for (i = 1; i <= columns; i++) {
		head = head " " headings[i] " |"
		rule = rule " ---: |"
	}
	printf "%s:\n\n| Subject |%s\n| --- |%s\n%s\n", title, head, rule, rows
}

/^<!-- end -->$/ {
	inside = 0
}

!inside && !only_tables

/^<!-- table [a-z0-9-]* -->$/ {
	inside = 1
	split($0, words, " ")
	if (words[3] != "targets") {
		print_table(words[3])
	} else if (!only_tables) {
		targets()
		print ""
	}
}

END {
	if (only_tables && !no_targets)
		targets()
}
