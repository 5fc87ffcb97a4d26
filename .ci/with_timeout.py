"""Runs a test program, and kills it after five minutes. Cargo has no timeout of its own."""

import os
import signal
import sys

signal.alarm(300)  # An alarm outlives exec.
os.execv(sys.argv[1], sys.argv[1:])
