# SPDX-License-Identifier: GPL-2.0-only
# Plots results.tsv, in the present directory, for the geometries in the variable "slots".
set terminal svg size 720,420 background "white" font "sans,12"
set output "tcp.svg"
set title "TCP's timers, replayed in the kernel (lower and further left is better)"
set xlabel "p99 lateness, µs of guest time"
set ylabel "Instructions an operation, interrupts included"
set logscale x
set yrange [0:]
set offsets graph 0.03, graph 0.03, 0, 0
set grid
set key bottom left Left reverse

rows(name, context, count) = sprintf("<awk '$1 == \"%s\" && $2 == \"%s\" && $3 == \"%s\"' results.tsv", \
	name, context, count)

plot rows("hrtimer", "softirq", "-") using ($9 / 1000):5 with linespoints lw 2 pt 4 lc "#d55e00" title "hrtimer, softirq", \
	rows("hrtimer", "hardirq", "-") using ($9 / 1000):5 with linespoints lw 2 pt 5 dt 2 lc "#d55e00" title "hrtimer, hard interrupt", \
	rows("timer_list", "softirq", "-") using ($9 / 1000):5 with points pt 9 ps 1.5 lc "black" title "timer_list" noenhanced, \
	for [i = 1:words(slots)] rows("ktwheel", "softirq", word(slots, i)) using ($9 / 1000):5 \
		with linespoints lw 2 pt 6 lc rgb word("#0072b2 #009e73 #cc79a7", (i - 1) % 3 + 1) \
		title sprintf("ktwheel, %s slots", word(slots, i)), \
	rows("ktwheel", "hardirq", "128") using ($9 / 1000):5 with linespoints lw 2 pt 7 dt 2 lc "#0072b2" title "ktwheel, hard interrupt"
