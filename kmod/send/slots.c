// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#include "compat.h"
#include "slots.h"

#define SLOTS_PER_PAGE (PAGE_SIZE / sizeof(struct ktwheel_send_slot))
#define MAX_PAGES (KTWHEEL_SEND_MAX_DATAGRAMS / SLOTS_PER_PAGE)

static struct page *add_page(struct outbox *outbox, unsigned long index)
{
	int err = send_user_charge(outbox->user, PAGE_SIZE);
	struct page *page;

	if (err)
		return ERR_PTR(err);
	page = alloc_page(SEND_GFP | __GFP_ZERO);
	if (page && !xa_insert(&outbox->pages, index, page, SEND_GFP))
		return page;
	if (page)
		put_page(page);
	send_user_uncharge(outbox->user, PAGE_SIZE);
	return ERR_PTR(-ENOMEM);
}

struct ktwheel_send_slot *slots_take(struct outbox *outbox, u32 id)
{
	unsigned long index = id / SLOTS_PER_PAGE;
	struct page *page = xa_load(&outbox->pages, index) ?:
				    add_page(outbox, index);
	struct ktwheel_send_slot *slot;

	if (IS_ERR(page))
		return ERR_CAST(page);
	slot = (struct ktwheel_send_slot *)page_address(page) +
	       id % SLOTS_PER_PAGE;
	*slot = (struct ktwheel_send_slot){ .deadline_ns = KTWHEEL_NEVER };
	return slot;
}

void slots_destroy(struct outbox *outbox)
{
	unsigned long index;
	struct page *page;

	xa_for_each(&outbox->pages, index, page) {
		put_page(page);
		send_user_uncharge(outbox->user, PAGE_SIZE);
	}
	xa_destroy(&outbox->pages);
}

/* This takes no mutex, because an ioctl may fault while it holds that. */
static vm_fault_t slots_fault(struct vm_fault *vmf)
{
	struct outbox *outbox = vmf->vma->vm_private_data;

	vmf->page = xa_load(&outbox->pages, vmf->pgoff);
	if (!vmf->page)
		return VM_FAULT_SIGBUS;
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct slots_ops = {
	.fault = slots_fault,
};

int slots_map(struct file *file, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff >= MAX_PAGES ||
	    vma_pages(vma) > MAX_PAGES - vma->vm_pgoff)
		return -EINVAL;
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &slots_ops;
	vma->vm_private_data = file->private_data;
	return 0;
}
