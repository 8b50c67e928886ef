#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck disable=SC2317 # called through "check"
# The ABI against its baselines in selftests/abi. Additions pass; once they are
# released, "make abi-baseline" puts them under guard too.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh
set -o pipefail

abi=selftests/abi
header=userlib/include/ktwheel.h
uapi=uapi/linux/ktwheel.h
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# holds BASELINE HEADER [FLAG...]: shows the facts that no longer hold, if any.
holds()
{
	local baseline=$1

	shift
	[ -s "$baseline" ] && "$abi"/describe-header "$@" >"$work/facts" &&
		! grep -vxFf "$work/facts" "$baseline"
}

the_library_is_compatible_with_its_baseline()
{
	"$abi"/describe-library build/libktwheel.so >"$work/library.abi"
	abidiff --no-default-suppression --suppressions "$abi"/compatible.abignore \
		--no-added-syms "$abi"/library.abi "$work/library.abi"
}

the_library_header_keeps_its_layouts_and_constants()
{
	holds "$abi"/header.abi "$header"
}

the_uapi_header_keeps_its_layouts_and_constants()
{
	holds "$abi"/uapi.abi "$uapi"
}

the_uapi_header_is_the_same_for_32_bit_programs()
{
	"$abi"/describe-header "$1" -Iuapi -m32 >"$work/32"
	"$abi"/describe-header "$1" -Iuapi | diff - "$work/32"
}

# Makes a copy of the uapi header that the sed script $1 has changed.
edit_uapi()
{
	sed "$1" "$uapi" >"$work/edited.h"
	fails cmp -s "$uapi" "$work/edited.h"
	"$abi"/describe-header "$work/edited.h" >/dev/null
}

the_guard_refuses()
{
	case $1 in
	a_moved_field) edit_uapi '/__u16 opcode;/{h;d}; /__u16 flags;/G' ;;
	a_longer_record) edit_uapi 's/__aligned_u64 count;/&\n\t__u64 more;/' ;;
	a_new_ioctl_number) edit_uapi 's/MAGIC, 9)/MAGIC, 99)/' ;;
	a_removed_constant) edit_uapi '/define KTWHEEL_ARM_EXACT/d' ;;
	esac
	fails holds "$abi"/uapi.abi "$work/edited.h"
}

the_guard_accepts_a_new_constant_and_a_field_from_the_reserve()
{
	edit_uapi 's/^\t__u32 reserved;/\t__u32 fresh;/
		s/^#define KTWHEEL_OP_ARM .*/&\n#define KTWHEEL_OP_FRESH 99/'
	holds "$abi"/uapi.abi "$work/edited.h"
}

the_baselines_name_no_path()
{
	fails grep -E "path='[^']*/" "$abi"/library.abi
	grep -q ktw_open "$abi"/library.abi
}

the_library_needs_libc_alone()
{
	objdump -p build/libktwheel.so | awk '$1 == "NEEDED" { print $2 }' |
		diff - <(echo libc.so.6)
}

declared_functions()
{
	grep -oP '^(?!typedef)\w.*?[ *]\Kktw_\w+(?=\()' "$header" | sort
}

# Version nodes are absolute symbols, and no part of the interface.
exports()
{
	nm --defined-only --extern-only "$@" |
		awk 'NF == 3 && $2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

the_shared_library_exports_exactly_the_headers_functions()
{
	exports --dynamic build/libktwheel.so | diff <(declared_functions) -
}

the_static_library_exports_exactly_the_headers_functions()
{
	exports build/libktwheel.a | diff <(declared_functions) -
}

# Each header alone, and twice; the program links only if the names are C's.
the_headers_compile_as()
{
	local compile=("${CC:-cc}" -xc) file

	[[ $1 != c++* ]] || compile=("${CXX:-c++}" -xc++)
	compile+=("-std=$1" -pedantic-errors -Wall -Wextra -Werror)
	for file in "$uapi" "$header"; do
		"${compile[@]}" -include "$file" -include "$file" -fsyntax-only /dev/null
	done
	echo 'int main(void) { return !ktw_version(); }' |
		"${compile[@]}" -include "$header" - -Lbuild -lktwheel -o "$work/program"
}

check the_library_is_compatible_with_its_baseline
check the_library_header_keeps_its_layouts_and_constants
check the_uapi_header_keeps_its_layouts_and_constants
for file in uapi/linux/*.h; do
	[ "$(uname -m)" != x86_64 ] ||
		check the_uapi_header_is_the_same_for_32_bit_programs "$file"
done
check the_guard_refuses a_moved_field
check the_guard_refuses a_longer_record
check the_guard_refuses a_new_ioctl_number
check the_guard_refuses a_removed_constant
check the_guard_accepts_a_new_constant_and_a_field_from_the_reserve
check the_baselines_name_no_path
check the_library_needs_libc_alone
check the_shared_library_exports_exactly_the_headers_functions
check the_static_library_exports_exactly_the_headers_functions
check the_headers_compile_as c11
check the_headers_compile_as c++11
check the_headers_compile_as c++20
finish
