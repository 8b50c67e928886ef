# SPDX-License-Identifier: GPL-2.0-only
# Adds up a profile by function. The input has a line "stage SUBJECT NAME
# OPERATIONS" for each measurement. Then come, in order of address, "ADDRESS 0
# FUNCTION" and "ADDRESS STAGE INSTRUCTIONS". The output starts with sort keys.

# A stage called "baseline" is a loop with no timers. It is not shown, but is
# subtracted from the replays and the threads that follow it.
$1 == "stage" {
	operations[++stages] = $4
	if ($3 == "baseline") {
		baseline = stages
	} else {
		title[stages] = $2 " " $3
		if ($3 ~ /^(replay|dense|threads)-/)
			subtract[stages] = baseline
	}
	next
}

!$2 {
	name = ($1 ~ /^ffff/ ? "" : "user: ") $3
	next
}

{
	cost[$2, name] += $3 / operations[$2]
	names[name]
}

function print_stage(stage,    name, net, total, user)
{
	for (name in names) {
		net = cost[stage, name] - cost[subtract[stage], name]
		total += net
		if (name ~ /^user: /)
			user += net
		if (net >= 0.5 || net <= -0.5)
			printf "%d 1\t%8.1f  %s\n", stage, net, name
	}
	printf "%d 0\t%8.1f  in all: %s (user %.1f, kernel %.1f)\n", stage,
		total, title[stage], user, total - user
}

END {
	for (stage in title)
		print_stage(stage)
}
