# SPDX-License-Identifier: GPL-2.0-only
# Plots build/budget.txt, the output of budget.sh.
set terminal svg size 640,340 background "white" font "sans,12"
set output "docs/plots/budget.svg"
set logscale x 2
set logscale y2
set xlabel "Pass budget, timers"
set ylabel "Instructions per expiry"
set y2label "Worst lateness, µs of guest time"
set yrange [0:]
set ytics nomirror
set y2tics
plot "build/budget.txt" skip 1 using 1:2 with linespoints lw 2 title "cost", \
	"" skip 1 using 1:($3 / 1000) axes x1y2 with linespoints lw 2 \
	title "worst lateness"
