/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KTWHEEL_FOPS_H
#define _KTWHEEL_FOPS_H

int ktwheel_device_register(void);
void ktwheel_device_unregister(void);

#endif /* _KTWHEEL_FOPS_H */
