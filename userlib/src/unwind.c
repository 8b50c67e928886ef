// SPDX-License-Identifier: MIT
#include <unwind.h>

#include "registry.h"
#include "unwind.h"

#ifdef __GCC_HAVE_DWARF2_CFI_ASM
/* Only assembly refers to this function, so the compiler must be told to keep it. */
__attribute__((used, visibility("hidden"))) _Unwind_Reason_Code
unwind_personality(int version, _Unwind_Action actions, uint64_t language,
		   struct _Unwind_Exception *exception,
		   struct _Unwind_Context *context);

_Unwind_Reason_Code unwind_personality(int version, _Unwind_Action actions,
				       uint64_t language,
				       struct _Unwind_Exception *exception,
				       struct _Unwind_Context *context)
{
	/* The first phase only searches for a handler. */
	if (actions & _UA_CLEANUP_PHASE)
		registry_abandon_innermost();
	return _URC_CONTINUE_UNWIND;
}
#endif
