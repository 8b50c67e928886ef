# SPDX-License-Identifier: GPL-2.0-only

.PHONY: test-install test-fresh

test-install: deb
	selftests/install/run packages git

test-fresh:
	selftests/install/fresh bookworm
	selftests/install/fresh trixie
