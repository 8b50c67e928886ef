# SPDX-License-Identifier: GPL-2.0-only

.PHONY: abi-baseline

# Makes the present ABI the one that "make test" guards.
abi-baseline: library
	selftests/abi/describe-library build/libktwheel.so >selftests/abi/library.abi
	selftests/abi/describe-header userlib/include/ktwheel.h >selftests/abi/header.abi
	selftests/abi/describe-header uapi/linux/ktwheel.h >selftests/abi/uapi.abi
