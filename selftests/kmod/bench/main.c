// SPDX-License-Identifier: GPL-2.0-only
/*
 * The same workloads on ktwheel, timer_list and hrtimer. Loading the module runs one
 * workload for one subject; selftests/kmod/bench.sh does that and prints the results.
 */
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/workqueue.h>

#include "bench.h"

static char *workload = "counted";
module_param(workload, charp, 0444);
MODULE_PARM_DESC(workload,
		 "counted; or in User-Mode Linux, in-kernel or device");

static char *subject_name = "ktwheel";
module_param_named(subject, subject_name, charp, 0444);
MODULE_PARM_DESC(subject,
		 "whose timers to measure; bench.sh lists the choices");

static struct mm_struct *loader_mm;
static int result;

static int run_workload(void)
{
	int (*measure)(const struct subject *subject);
	const struct subject *subject;
	int err;

	if (IS_ENABLED(CONFIG_UML) && !strcmp(workload, "device"))
		return bench_device(subject_name, loader_mm);
	if (IS_ENABLED(CONFIG_UML) && !strcmp(workload, "in-kernel"))
		measure = bench_timed;
	else if (!IS_ENABLED(CONFIG_UML) && !strcmp(workload, "counted"))
		measure = bench_counted;
	else
		return -EINVAL;
	subject = bench_subject_open(subject_name);
	if (IS_ERR(subject))
		return PTR_ERR(subject);
	err = measure(subject);
	bench_subject_close(subject);
	return err;
}

static void run(struct work_struct *work)
{
	result = bench_items_create() ?: run_workload();
	bench_items_destroy();
}

/* In User-Mode Linux, an interrupt costs a call to the host unless a kernel thread runs. */
static int __init bench_init(void)
{
	static DECLARE_WORK(work, run);

	loader_mm = current->mm;
	queue_work(system_long_wq, &work);
	flush_work(&work);
	return result;
}
module_init(bench_init);

static void __exit bench_exit(void)
{
}
module_exit(bench_exit);

MODULE_DESCRIPTION("Benchmark of ktwheel, timer_list and hrtimer");
MODULE_LICENSE("GPL");
