# SPDX-License-Identifier: GPL-2.0-only

.PHONY: test-install

test-install: deb
	selftests/install/run packages git
