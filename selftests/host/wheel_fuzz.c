// SPDX-License-Identifier: GPL-2.0-only
/* The libFuzzer target: the wheel against its model. */
#include "model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	model_run(data, size);
	return 0;
}
