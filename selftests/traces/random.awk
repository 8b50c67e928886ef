# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: awk -v rows=N -v timers=N [-v seed=N] -f random.awk
#
# Writes a trace with a row every microsecond or so. One row in five is a cancel,
# and an arm's time-out is up to twice the time between a timer's rows.
BEGIN {
	srand(seed ? seed : 1)
	print "time_ns,timer,op,deadline_ns"
	for (row = 0; row < rows; row++) {
		time += int(rand() * 2000)
		timer = "connection-" int(rand() * timers)
		if (rand() < 0.2)
			printf "%.0f,%s,cancel,\n", time, timer
		else
			printf "%.0f,%s,arm,%.0f\n", time, timer,
				time + int(rand() * timers * 2000)
	}
}
