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

# The inline parts of the wheel, in file.h and visit.h, count as the wheel itself.
includes_form_no_circle()
{
	includes "$1" | sed -E 's,wheel/(file|visit)\b,wheel/wheel,g' | tsort >/dev/null
}

# layer_includes_none_of LAYER OTHERS
layer_includes_none_of()
{
	includes kmod | fails grep -E "^kmod/$1/.* kmod/($2)/"
}

# An annotation for sparse may name the engine's lock.
only_the_engine_uses_its_fields()
{
	grep -rnE '\b(engine|drive)(\.|->)[a-z_]+\b' kmod/{api,device,replay} |
		fails grep -vE '#include|__(releases|acquires)\('
}

check includes_form_no_circle kmod
check includes_form_no_circle userlib/src
check layer_includes_none_of wheel 'engine|device|api|replay'
check layer_includes_none_of engine 'device|api|replay'
check layer_includes_none_of device 'api|replay'
check layer_includes_none_of api 'device|replay'
check only_the_engine_uses_its_fields
finish
