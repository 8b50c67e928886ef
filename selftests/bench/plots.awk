# SPDX-License-Identifier: GPL-2.0-only
# Prints a gnuplot script that draws the plots in the current directory.

# Draws a line a subject. The X in @pattern takes each of the values in @xs.
function plot(file, title, xlabel, ylabel, pattern, xs,    x, count, i, j, name,
	      points, lines, data)
{
	count = split(xs, x, " ")
	for (i = 1; i <= subject_count; i++) {
		points = ""
		for (j = 1; j <= count; j++) {
			name = pattern
			sub(/X/, x[j], name)
			if (value(subjects[i], name) > 0 && value(subjects[i], name) != "")
				points = points x[j] " " value(subjects[i], name) "\n"
		}
		if (points == "")
			continue
		lines = lines sprintf("%s '-' title '%s' lc rgb '%s' pt %d %s",
			lines ? "," : "", subjects[i], colours[(i - 1) % 10 + 1],
			i % 13 + 1, subjects[i] ~ /^ktwheel/ ? "lw 3" : "dt 2")
		data = data points "e\n"
	}
	if (!lines)
		return
	printf "set output '%s.svg'\nset title '%s'\n", file, title
	printf "set xlabel '%s'\nset ylabel '%s'\n", xlabel, ylabel
	printf "set xtics ("
	for (j = 1; j <= count; j++)
		printf "%s'%s' %s", (j > 1 ? ", " : ""), grouped(x[j]), x[j]
	printf ")\nset xrange [%s:%s]\n", x[1], x[count]
	printf "plot%s\n%s", lines, data
}

END {
	split("#c00000 #e07000 #806000 #0050c0 #008060 " \
	      "#7030a0 #008000 #d03090 #404040 #0090c0", colours, " ")
	print "set terminal svg size 760,440 noenhanced background 'white'"
	print "set logscale xy\nset grid\nset key outside right"
	print "set style data linespoints\nset pointsize 0.6"

	sizes = "1000 10000 100000 1000000"
	plot("postpone", "Postponing a timer", "timers", "instructions",
	     "icount ops X postpone", sizes " 10000000")
	plot("expire", "Cascading, expiring and delivering a timer", "timers",
	     "instructions", "icount expire X expire", sizes " 10000000")
	plot("mix", "Retransmission mix, 100,000 timers", "moves per arming",
	     "instructions a packet", "icount mix-X 100000 packet",
	     "1 2 5 10 20 50 200")
	plot("native-postpone", "Postponing a timer, natively", "timers",
	     "nanoseconds of CPU", "native ops X postpone", sizes)
}
