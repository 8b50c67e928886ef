# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
# Paths and helpers for the project's scripts. Source this file.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
vm=$top/selftests/vm
cache=$(realpath -ms "${KTWHEEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ktwheel}")

say()
{
	echo "${0##*/}: $*" >&2
}

die()
{
	say "$@"
	exit 2
}

# Prints this machine's release of Debian, if it is one that the scripts know.
debian_release()
{
	grep -sxE 'VERSION_CODENAME=(bookworm|trixie)' /etc/os-release | cut -d= -f2
}

on_debian()
{
	[ -n "$(debian_release)" ]
}

as_root()
{
	if [ "$(id -u)" = 0 ]; then
		"$@"
	else
		sudo "$@"
	fi
}

# Sets the array "toolchain" to a prefix for commands that build modules for the kernel
# $1. The newest headers need Debian 13's compiler.
choose_toolchain()
{
	case $1 in
	newest*) toolchain=("$vm/debian-13" env) ;;
	arm64) toolchain=("$vm/debian-13" env ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-) ;;
	uml) toolchain=(env ARCH=um) ;;
	*) toolchain=(env) ;;
	esac
}

digest()
{
	sha256sum | cut -c-12
}

# cached NAME COMMAND...: prints the directory NAME of the cache. If that is not
# yet complete, the command first runs in it to fill it.
cached()
{
	local dir=$cache/$1 lock

	mkdir -p "$cache"
	exec {lock}>"$dir.lock"
	flock "$lock"
	if [ ! -e "$dir/complete" ]; then
		rm -rf "$dir"
		mkdir "$dir"
		(
			cd "$dir" || exit
			"${@:2}"
		) >&2
		touch "$dir/complete"
	fi
	exec {lock}>&-
	echo "$dir"
}

# Makes build/$1 a view of the checkout with a build directory of its own, for
# another compiler to work in, and prints its path.
separate_tree()
{
	local tree=$top/build/$1 entry

	mkdir -p "$tree"
	for entry in Kbuild Makefile debian kmod selftests uapi userlib; do
		[ -L "$tree/$entry" ] || ln -s "../../$entry" "$tree"
	done
	echo "$tree"
}
