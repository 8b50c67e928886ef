#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The docs' C compiles, their programs run, and their links lead somewhere.
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

code_builds_and_runs()
{
	local flags=(-Wall -Werror -Iuserlib/include -Iuapi) code

	rm -f "$work"/*
	awk -v dir="$work" '/^```/ { out = $0 == "```c" ? dir "/" NR ".c" : ""; next }
		out { print >out }' "$1"
	for code in "$work"/*.c; do
		if ! grep -q '^int main' "$code"; then
			cc "${flags[@]}" -c -o "$work/out" "$code"
			continue
		fi
		cc "${flags[@]}" -o "$work/out" "$code" build/libktwheel.a
		KTW_BACKEND=timerfd "$work/out"
	done
}

links_lead_somewhere()
{
	local page link target

	for page in README.md docs/*.md; do
		while read -r link; do
			target=${page%"${page##*/}"}${link%%#*}
			[[ $link != '#'* ]] || target=$page
			test -e "$target"
			[[ $link != *'#'* ]] ||
				sed -n 's/^##* //p' "$target" | tr 'A-Z ' a-z- |
				tr -cd 'a-z0-9_\n-' | grep -x -- "${link#*#}"
		done < <(grep -oP '\]\(\K[^):]+(?=\))' "$page")
	done
}

while read -r page; do
	check code_builds_and_runs "$page"
done < <(grep -l '^```c$' README.md docs/*.md)
check links_lead_somewhere
finish
