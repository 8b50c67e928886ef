# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
# Paths and helpers for the project's scripts. Source this file.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
vm=$top/selftests/vm
cache=${KTWHEEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ktwheel}

say()
{
	echo "${0##*/}: $*" >&2
}

die()
{
	say "$@"
	exit 2
}

on_debian_12()
{
	grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release
}

as_root()
{
	if [ "$(id -u)" = 0 ]; then
		"$@"
	else
		sudo "$@"
	fi
}
