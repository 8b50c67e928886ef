# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
#
# Fetches Debian packages of any supported release without installing them. The
# package lists are kept in the cache, so this needs no root and leaves the
# machine's own lists alone. Source it after common.sh, and call open_archive.

# The address from which this machine takes the first of the given suites.
mirror_of()
{
	local suite

	for suite; do
		# shellcheck disable=SC2016
		apt-get indextargets --no-release-info --format '$(REPO_URI)' \
			"Release: $suite" 'Component: main' 'Identifier: Packages' |
			awk '!n++' | grep . && return
	done
}

# Prints a sources.list for release $1 that uses this machine's mirrors.
archive_sources()
{
	local own main security

	own=$(debian_release)
	main=$(mirror_of "$own-updates" "$own" stable oldstable) ||
		die "apt's configuration names no mirror of Debian"
	echo "deb $main $1 main"
	[ "$1" != trixie ] || echo "deb $main $1-backports main"
	if security=$(mirror_of {"$own",stable,oldstable}-security); then
		echo "deb $security $1-security main"
	fi
}

# Makes apt-get and apt-cache see release $1, bookworm or trixie, as a machine
# with nothing installed would. The lists stay locked until this shell ends.
open_archive()
{
	local state=$cache/apt-$1 lock

	mkdir -p "$state"/{lists/partial,sources.list.d}
	exec {lock}>"$state.lock"
	flock "$lock"
	archive_sources "$1" >"$state/sources.list"
	: >"$state/status"
	cat >"$state/apt.conf" <<-EOF
		Dir::Etc::SourceList "$state/sources.list";
		Dir::Etc::SourceParts "$state/sources.list.d";
		Dir::Etc::Preferences "/dev/null";
		Dir::Etc::PreferencesParts "$state/sources.list.d";
		Dir::State::Lists "$state/lists";
		Dir::State::status "$state/status";
		Dir::Cache "$state";
		Dir::Cache::pkgcache "pkgcache.bin";
		Acquire::Languages "none";
		Acquire::Retries "3";
		APT::Default-Release "";
		APT::Sandbox::User "$(id -un)";
		APT::Architecture "amd64";
		#clear APT::Architectures;
		APT::Architectures { "amd64"; "arm64"; };
		#clear APT::Update;
	EOF
	archive_config=$state/apt.conf
	archive apt-get -qq update --error-on=any
}

# Runs apt-get or apt-cache on the open archive.
archive()
{
	"$1" -c "$archive_config" "${@:2}"
}

# The first package that $1 depends on and whose name matches $2.
dependency()
{
	archive apt-cache depends "$1" |
		awk -v re="$2" '/Depends:/ && $2 ~ re && !n++ { print $2 }' |
		tr -d '<>' | cut -d: -f1 | grep . ||
		die "$1 depends on no package that matches $2"
}

unpack_downloads()
{
	mkdir -p root
	printf '%s\n' ./*.deb | xargs -P"$(nproc)" -I{} dpkg -x {} root
	rm ./*.deb
}

# Unpacks the given packages into ./root.
unpack()
{
	say "unpacking $* into $cache"
	archive apt-get -qq download "$@"
	unpack_downloads
}

# Unpacks the given packages, and all that they depend on, into ./root.
unpack_with_dependencies()
{
	archive apt-get -qq install --download-only --no-install-recommends \
		-o Dir::Cache::archives="$PWD" "$@"
	rm -rf partial lock
	unpack_downloads
}
