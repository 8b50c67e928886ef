// SPDX-License-Identifier: MIT
#include <unwind.h>

#include "dispatcher.h"
#include "unwind.h"

/* Only assembly refers to the routine, so the compiler must be told to keep it. */
#define PERSONALITY __attribute__((used, visibility("hidden")))

#ifdef UNWIND_ARM
/* Not every compiler's <unwind.h> declares this function of the unwinder. */
_Unwind_Reason_Code __gnu_unwind_frame(struct _Unwind_Control_Block *exception,
				       struct _Unwind_Context *context);

PERSONALITY _Unwind_Reason_Code
unwind_personality(_Unwind_State state, struct _Unwind_Control_Block *exception,
		   struct _Unwind_Context *context);

_Unwind_Reason_Code unwind_personality(_Unwind_State state,
				       struct _Unwind_Control_Block *exception,
				       struct _Unwind_Context *context)
{
	/* A search for a handler, or a backtrace, comes in another state. */
	if ((state & _US_ACTION_MASK) == _US_UNWIND_FRAME_STARTING)
		dispatcher_abandon_innermost();
	/* Here it is the routine's job to step to the caller's frame. */
	if (__gnu_unwind_frame(exception, context) != _URC_OK)
		return _URC_FAILURE;
	return _URC_CONTINUE_UNWIND;
}
#else
PERSONALITY _Unwind_Reason_Code unwind_personality(
	int version, _Unwind_Action actions, uint64_t language,
	struct _Unwind_Exception *exception, struct _Unwind_Context *context);

_Unwind_Reason_Code unwind_personality(int version, _Unwind_Action actions,
				       uint64_t language,
				       struct _Unwind_Exception *exception,
				       struct _Unwind_Context *context)
{
	/* The first phase only searches for a handler. */
	if (actions & _UA_CLEANUP_PHASE)
		dispatcher_abandon_innermost();
	return _URC_CONTINUE_UNWIND;
}
#endif
