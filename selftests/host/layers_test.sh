#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The layers of docs/architecture.md depend on each other in one direction only.
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

# Prints "A B" for each file A.c or A.h under the directory $1 that includes B.h.
includes()
{
	local file header

	find "$1" -name '*.[ch]' | while read -r file; do
		sed -n 's/^#include "\(.*\)"/\1/p' "$file" | while read -r header; do
			if [ -e "${file%/*}/$header" ]; then
				header=${file%/*}/$header
			else
				header=$1/$header
			fi
			echo "${file%.?} $(realpath -m --relative-to=. "${header%.h}")"
		done
	done
}

# Prints "A B" for each file A.c or A.h under the directory $1 that calls a function
# which B.c defines. This reads the source, because objects would show neither inline
# functions nor the code for other kernels. It relies on the kernel's coding style.
calls()
{
	local file

	find "$1" -name '*.[ch]' | while read -r file; do
		echo "@ $file"
		cc -w -fpreprocessed -dD -E -P "$file"
	done | awk '
		$1 == "@" { unit = substr($2, 1, length($2) - 2); next }
		{ gsub(/"([^"\\]|\\.)*"/, "") }
		/^[a-z_]/ {
			if (!type_alone)
				is_static = /(^| )static /
			type_alone = !/[(;={]/
			name = match($0, /[a-z_0-9]+\(/) ? substr($0, RSTART, RLENGTH) : ""
			# A header that several files share may call what it declares.
			if (!is_static)
				own[unit, name]
			next
		}
		/^\{/ {
			own[unit, name]
			if (!is_static)
				home[name] = unit
		}
		{
			for (rest = $0; match(rest, /[.>]?[A-Za-z_0-9]+\(/);
			     rest = substr(rest, RSTART + RLENGTH))
				called[unit, substr(rest, RSTART, RLENGTH)]
		}
		END {
			for (call in called) {
				split(call, part, SUBSEP)
				if (!(call in own) && part[2] in home)
					print part[1], home[part[2]]
			}
		}'
}

# tsort names the files of each circle.
calls_and_includes_form_no_circle()
{
	local found

	set +x
	found=$(calls "$1")
	[ -n "$found" ]
	{ echo "$found" && includes "$1"; } | tsort >/dev/null
}

# layer_includes_none_of LAYER OTHERS
layer_includes_none_of()
{
	includes kmod | fails grep -E "^kmod/$1/.* kmod/($2)/"
}

# An annotation for sparse may name the engine's lock.
only_the_engine_uses_its_fields()
{
	grep -rnE '\b(engine|drive)(\.|->)[a-z_]+\b' kmod/{api,device,replay,send} |
		fails grep -vE '#include|__(releases|acquires)\('
}

for directory in kmod userlib/src userlib/tools selftests/bench; do
	check calls_and_includes_form_no_circle $directory
done
check layer_includes_none_of wheel 'engine|device|api|replay|send'
check layer_includes_none_of engine 'device|api|replay|send'
check layer_includes_none_of device 'api|replay|send'
check layer_includes_none_of api 'device|replay|send'
check layer_includes_none_of send 'wheel|engine|device|api|replay'
check only_the_engine_uses_its_fields
finish
