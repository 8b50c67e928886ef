# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash

# run_logged LOG PROGRAM [ARG...]: runs a test program, and both shows its output
# and writes it to LOG. If the program ends badly, that adds a "not ok".
#
# Under instruction counting the output is shown only afterwards. Sending it to the
# guest's serial port can hold up a timer for hundreds of microseconds, and the
# tests would count that as lateness. The program also starts only once the kernel
# has cleared up after the last one; see SETTLING_TIME in harness.h.
run_logged()
{
	local log="$1"

	shift
	if grep -q ktwheel_icount /proc/cmdline; then
		sleep 6
		run_and_report "$@" >"$log"
		cat "$log"
	else
		run_and_report "$@" | tee "$log"
	fi
}

run_and_report()
{
	"$@" 2>&1 || echo "not ok - $1 ended with status $?"
}
