"""Modules that libraries import without need: for TLS, which the host does, or for terminals and users."""

NAMES = ("_multiprocessing", "fcntl", "grp", "pwd", "resource", "ssl", "termios", "truststore", "uvloop")
