# SPDX-License-Identifier: GPL-2.0-only

.PHONY: lint

lint:
	.ci/lint
