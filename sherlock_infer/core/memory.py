"""glibc keeps freed memory for the thread that used it, so the threads' peaks would add up."""

import ctypes
import platform

_LIBC = ctypes.CDLL(None) if platform.system() == "Linux" else None


def release_freed_memory() -> None:
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
