# SPDX-License-Identifier: GPL-2.0-only
# Lays Markdown tables out for a terminal.

# Some awks count bytes, and these are the only characters of more than one.
function width(text)
{
	gsub(/×|µ/, "x", text)
	return length(text)
}

function flush(    r, c, line, gap)
{
	for (r = 1; r <= rows; r++) {
		line = ""
		for (c = 2; c < columns; c++) {
			gap = sprintf("%" (widths[c] - width(cells[r, c]) + 1) "s", "")
			line = line (right[c] ? gap cells[r, c] : cells[r, c] gap)
		}
		sub(/ +$/, "", line)
		print line
	}
	rows = 0
	split("", widths)
}

BEGIN {
	FS = "|"
}

/^\| ---/ {
	for (i = 2; i < NF; i++)
		right[i] = $i ~ /:/
	next
}

/^\|/ {
	gsub(/[`*]/, "")
	rows++
	columns = NF
	for (i = 2; i < NF; i++) {
		cells[rows, i] = $i
		if (width($i) > widths[i])
			widths[i] = width($i)
	}
	next
}

{
	flush()
	print
}

END {
	flush()
}
