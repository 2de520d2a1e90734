"""Lets `multiprocessing` be imported, as web servers do whether or not they start workers."""

from ..system import no_processes, nothing

flags: dict[str, int] = {}
sem_unlink = nothing


class SemLock:
    SEM_VALUE_MAX = 2**31 - 1

    def __init__(self, *args: object) -> None:
        no_processes("multiprocessing")
